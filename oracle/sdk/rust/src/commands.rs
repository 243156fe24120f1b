//! Go through a whole golden set.

use std::collections::BTreeSet;
use std::fmt;
use std::fs::{self, File};
use std::io::{self, BufReader};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use serde_json::json;

use crate::goldens::{cannot_read, Judge};
use crate::judge::failure;
use crate::{answer, json, serve, Answer, Case, Golden, Goldens, Result, Verdict};

const ANSWER_FORMAT: u64 = 1;

const BAD_USAGE: u8 = 2;

/// The verdicts on a set. It prints the cases that did not pass, of the unsupported only the first, and the counts.
#[derive(Clone, Debug, Default)]
pub struct Summary {
    pub passed: usize,
    /// Every other verdict, with its case's id.
    pub others: Vec<(String, Verdict)>,
    /// The ops that the set names or the backend defines, of which no case passed or failed.
    pub untested: Vec<String>,
    is_in_doubt: bool,
}

impl Summary {
    /// As opgold's: 1 if a case failed; 3 if none passed, an op is untested or an output may be truncated; or 0.
    pub fn exit_code(&self) -> u8 {
        match self.others.iter().any(|(_, verdict)| matches!(verdict, Verdict::Fail { .. })) {
            true => 1,
            false if self.passed > 0 && self.untested.is_empty() && !self.is_in_doubt => 0,
            false => 3,
        }
    }

    /// `judge` may add to the ops that must be judged.
    fn of(
        goldens: &Goldens,
        mut judge: impl FnMut(usize, &Golden, &mut BTreeSet<String>) -> Result<Verdict>,
    ) -> Result<Summary> {
        let mut summary = Summary::default();
        let (mut required, mut judged) = (goldens.named(), BTreeSet::new());
        let (mut with_valid, mut answered) = (BTreeSet::new(), BTreeSet::new());
        for (number, golden) in goldens.cases().enumerate() {
            let golden = golden?;
            let (mut verdict, row) = (judge(number, &golden, &mut required)?, (golden.case.op.clone(), golden.dtype));
            if golden.judge != Judge::Refusal {
                with_valid.insert(row.clone());
            } else if verdict == Verdict::Pass && with_valid.contains(&row) && !answered.contains(&row) {
                verdict = Verdict::Unsupported("it refused an invalid call, but answered no valid one".to_owned());
            }
            if matches!(verdict, Verdict::Pass | Verdict::Fail { .. }) {
                judged.insert(row.0.clone());
            }
            if !matches!(verdict, Verdict::Unsupported(_) | Verdict::Unjudged) {
                answered.insert(row);
            }
            summary.is_in_doubt |= golden.judge == Judge::Intervals && verdict == Verdict::Deferred;
            match verdict {
                Verdict::Pass => summary.passed += 1,
                verdict => summary.others.push((golden.case.id, verdict)),
            }
        }
        summary.untested = required.difference(&judged).cloned().collect();
        Ok(summary)
    }
}

fn printable(text: &str) -> String {
    text.replace(char::is_control, "?")
}

impl fmt::Display for Summary {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let mut counts = [("pass", self.passed), ("fail", 0), ("unsupported", 0), ("unjudged", 0), ("deferred", 0)];
        for (id, verdict) in &self.others {
            let (row, why) = match verdict {
                Verdict::Pass => (0, String::new()),
                Verdict::Fail { kind, detail } => (1, format!("{kind}: {detail}")),
                Verdict::Unsupported(why) => (2, why.clone()),
                Verdict::Unjudged => (3, "too much of it could be anything".to_owned()),
                Verdict::Deferred => (4, "only `opgold golden verify` can judge it".to_owned()),
            };
            counts[row].1 += 1;
            if counts[row].1 == 1 || !matches!(verdict, Verdict::Unsupported(_)) {
                writeln!(out, "{} {} {}", counts[row].0, printable(id), printable(&why))?;
            }
        }
        for op in &self.untested {
            writeln!(out, "no case was judged of {}", printable(op))?;
        }
        write!(out, "{}", counts.map(|(word, count)| format!("{count} {word}")).join(", "))
    }
}

/// Run a kernel on every case, and judge it.
pub fn check(goldens: &Goldens, mut kernel: impl FnMut(&Case) -> Answer) -> Result<Summary> {
    Summary::of(goldens, |_, golden, _| Ok(golden.judge(&golden.case.put_to(&mut kernel))))
}

/// For a test: panic unless the folder can be read, and the summary's exit code is 0.
#[track_caller]
pub fn assert_conforms(folder: impl AsRef<Path>, kernel: impl FnMut(&Case) -> Answer) {
    match Goldens::open(folder).and_then(|goldens| check(&goldens, kernel)) {
        Ok(summary) => assert!(summary.exit_code() == 0, "the kernel does not conform:\n{summary}"),
        Err(error) => panic!("{error}"),
    }
}

fn output_path(outputs: &Path, number: usize) -> PathBuf {
    outputs.join(format!("{number:06}.out"))
}

/// Whether a file is empty or an answer to any set, and so not the user's own.
fn is_answer(path: &Path) -> bool {
    let read = || -> Result<bool> {
        let file = File::open(path)?;
        let is_empty = file.metadata()?.len() == 0;
        let line = json::read_line(&mut BufReader::new(file))?.unwrap_or_default();
        Ok(is_empty || ["format", "set", "case"].iter().all(|key| line.get(key).is_some()))
    };
    path.is_file() && read().unwrap_or(false)
}

/// Remove old answers, so that an interrupted run cannot leave them to be judged as its own.
fn prepare(outputs: &Path) -> io::Result<()> {
    fs::create_dir_all(outputs)?;
    let names = fs::read_dir(outputs)?.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned()));
    let mut names = names.collect::<io::Result<Vec<_>>>()?;
    names.retain(|name| !name.starts_with('.'));
    let is_number = |stem: &str| stem.len() >= 6 && stem.bytes().all(|byte| byte.is_ascii_digit());
    let is_ours = |name: &str| name.strip_suffix(".out").is_some_and(is_number) && is_answer(&outputs.join(name));
    if let Some(name) = names.iter().find(|name| !is_ours(name)) {
        return Err(io::Error::other(format!("it is not a folder of outputs: it holds {name:?}")));
    }
    names.iter().try_for_each(|name| fs::remove_file(outputs.join(name)))
}

/// Write an OUTPUTS folder for `opgold golden verify`, whose reports call the kernel `backend`.
pub fn run(goldens: &Goldens, outputs: &Path, backend: &str, mut kernel: impl FnMut(&Case) -> Answer) -> Result<()> {
    let cannot_write = |cause| format!("cannot write {}: {cause}", outputs.display());
    prepare(outputs).map_err(cannot_write)?;
    for (number, golden) in goldens.cases().enumerate() {
        let case = golden?.case;
        let line = json!({"format": ANSWER_FORMAT, "set": goldens.id(), "case": case.id, "backend": backend});
        let (mut bytes, draft) = (Vec::new(), outputs.join(".opgold-draft"));
        answer::write(&mut bytes, line, &case.put_to(&mut kernel))?;
        fs::write(&draft, bytes)
            .and_then(|_| fs::rename(&draft, output_path(outputs, number)))
            .map_err(cannot_write)?;
    }
    Ok(())
}

fn judge_file(path: &Path, set: &str, golden: &Golden, required: &mut BTreeSet<String>) -> Result<Verdict> {
    let missing = || Ok(failure("missing", format!("{} is absent or cut short", path.display())));
    if !path.is_file() {
        return missing();
    }
    let mut file = BufReader::new(File::open(path)?);
    let Some(line) = json::read_line(&mut file)? else { return missing() };
    json::require_format(&line, ANSWER_FORMAT)?;
    if line["set"] != set || line["case"] != golden.case.id {
        return Err("it was made from another golden set, or answers another case".into());
    }
    let Some(answer) = answer::read(&mut file, &line)? else { return missing() };
    if json::read_bytes(&mut file, 1)?.is_some() {
        return Err("it is damaged: it has more bytes than its line states".into());
    }
    if line["defined"] == true {
        required.insert(golden.case.op.clone());
    }
    Ok(match (line["error"].as_str(), line["kind"].as_str()) {
        (Some(why), Some(kind)) if kind != "error" => failure(kind, why),
        (Some(_), _) if line["overlap"] == true => Verdict::Pass,
        _ => golden.judge(&answer),
    })
}

/// Judge an OUTPUTS folder, whatever wrote it.
pub fn verify(goldens: &Goldens, outputs: &Path) -> Result<Summary> {
    fs::read_dir(outputs).map_err(|cause| cannot_read(outputs)(cause.into()))?;
    Summary::of(goldens, |number, golden, required| {
        let path = output_path(outputs, number);
        judge_file(&path, goldens.id(), golden, required).map_err(cannot_read(&path))
    })
}

fn dispatch(words: &[&str], kernel: impl FnMut(&Case) -> Answer) -> Result<u8> {
    let summary = match *words {
        [_] => return serve(kernel).map(|_| 0),
        [program, "run", folder, outputs] => {
            return run(&Goldens::open(folder)?, outputs.as_ref(), &format!("exec:{program}"), kernel).map(|_| 0)
        }
        [_, "check", folder] => check(&Goldens::open(folder)?, kernel)?,
        [_, "verify", folder, outputs] => verify(&Goldens::open(folder)?, outputs.as_ref())?,
        _ => return Err("say `check DIR`, `run DIR OUTPUTS`, `verify DIR OUTPUTS`, or nothing to serve exec:".into()),
    };
    println!("{summary}");
    Ok(summary.exit_code())
}

/// A whole program. With no arguments it serves `exec:`; it also takes `check DIR`, `run DIR OUTPUTS` and
/// `verify DIR OUTPUTS`.
pub fn main(kernel: impl FnMut(&Case) -> Answer) -> ExitCode {
    let words: Vec<String> = std::env::args().collect();
    let code = dispatch(&words.iter().map(String::as_str).collect::<Vec<_>>(), kernel).unwrap_or_else(|error| {
        eprintln!("opgold: {}", printable(&error.to_string()));
        BAD_USAGE
    });
    code.into()
}
