//! Read a golden folder.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::judge::failure;
use crate::rounding::{Finding, Rounding};
use crate::slab::Slab;
use crate::{json, Answer, Case, Error, Interval, Refusal, Result, Tensor, Verdict};

const FORMAT: u64 = 2;
const MOST_MANIFEST_BYTES: u64 = 1 << 28;

pub(crate) fn cannot_read(path: &Path) -> impl FnOnce(Error) -> Error + '_ {
    move |cause| format!("cannot read {}: {cause}", path.display()).into()
}

fn size_of(path: &Path) -> Result<u64> {
    let found = fs::metadata(path)?;
    found.is_file().then_some(found.len()).ok_or_else(|| "it is not a file".into())
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Judge {
    Intervals,
    Verify,
    Refusal,
}

/// A case, with what judges it.
#[derive(Clone, Debug)]
pub struct Golden {
    pub case: Case,
    pub intervals: Vec<Interval>,
    roundings: Vec<Rounding>,
    /// For each output. All have the same number.
    slabs: Vec<Vec<Slab>>,
    pub(crate) dtype: String,
    pub(crate) judge: Judge,
    unjudged: bool,
}

impl Golden {
    pub fn judge(&self, answer: &Answer) -> Verdict {
        let outputs = match (answer, self.judge) {
            (Err(Refusal::Unsupported(why)), _) => return Verdict::Unsupported(why.clone()),
            (Err(Refusal::Error(_)), Judge::Refusal) => return Verdict::Pass,
            (Err(Refusal::Error(why)), _) => return failure("error", why),
            (Ok(_), Judge::Refusal) => return failure("no-error", "accepted an invalid call"),
            (Ok(_), Judge::Verify) => return Verdict::Deferred,
            (Ok(outputs), Judge::Intervals) => outputs,
        };
        let (got, wanted) = (outputs.len(), self.intervals.len());
        if got != wanted {
            return failure(if got < wanted { "missing" } else { "shape" }, format!("got {got} outputs, not {wanted}"));
        }
        let misfit = self.intervals.iter().zip(outputs).find_map(|(interval, output)| interval.misfit(output));
        let mut is_in_doubt = false;
        let mut slabs = 0..self.slabs.first().map_or(0, Vec::len);
        match misfit.or_else(|| slabs.find_map(|slab| self.fault_in(slab, outputs, &mut is_in_doubt))) {
            Some(fault) => fault,
            None if is_in_doubt => Verdict::Deferred,
            None if self.unjudged => Verdict::Unjudged,
            None => Verdict::Pass,
        }
    }

    /// Every test of one slab, in order. An output that leans, in a set without marks, leaves the case in doubt.
    fn fault_in(&self, slab: usize, outputs: &[Tensor], is_in_doubt: &mut bool) -> Option<Verdict> {
        let indices: Vec<_> = self.slabs.iter().map(|slabs| slabs[slab].indices()).collect();
        let outside = |n: usize| self.intervals[n].outside(&outputs[n], &indices[n]);
        let truncated = |n: usize| {
            let how = match self.roundings[n].finding(&outputs[n], &self.intervals[n].value, &indices[n])? {
                Finding::Towards => "towards",
                Finding::Away => "away from",
                Finding::Doubtful => {
                    *is_in_doubt = true;
                    return None;
                }
            };
            Some(failure("value", format!("{} is rounded {how} zero, not to the nearest", self.intervals[n].name)))
        };
        let imprecise = |n: usize| {
            let noise = self.slabs[n][slab].noise.as_ref()?;
            noise.fault_in(&outputs[n], &self.intervals[n], &indices[n])
        };
        let each = || 0..outputs.len();
        each().find_map(outside).or_else(|| each().find_map(truncated)).or_else(|| each().find_map(imprecise))
    }

    fn described(entry: &Value, data: &[u8], is_relaxed: bool) -> Result<Golden> {
        let bytes = |object: &Value, key: &str, count: usize| json::stored(data, object, key, count);
        let interval = |output: &Value| {
            let tensor = |key| -> Result<Tensor> {
                Ok(Tensor::described(output, |count| bytes(output, key, count).map(Some))?.expect("it was read"))
            };
            let (value, lo, hi) = (tensor("value")?, tensor("lo")?, tensor("hi")?);
            let numbers = value.bytes.len() / value.dtype.real().size();
            let flags = if output["flags"].is_null() { vec![0; numbers] } else { bytes(output, "flags", numbers)? };
            Ok(Interval { name: json::text(output, "name")?.to_owned(), value, lo, hi, flags })
        };
        let rounding = |(output, interval): (&Value, &Interval)| {
            Ok(match output.get("marks") {
                None if !is_relaxed => Rounding::Unstated,
                None | Some(Value::Null) => Rounding::Untested,
                Some(_) => Rounding::Marked(bytes(output, "marks", interval.flags.len())?),
            })
        };
        let outputs = json::list(entry, "outputs")?;
        let intervals: Vec<_> = outputs.iter().map(interval).collect::<Result<_>>()?;
        let pairs = || outputs.iter().zip(&intervals);
        let slabs: Vec<_> =
            pairs().map(|(y, interval)| Slab::all_of(y, &interval.value, data)).collect::<Result<_>>()?;
        if slabs.iter().any(|own| own.len() != slabs[0].len()) {
            return Err("its outputs differ in their number of slabs".into());
        }
        Ok(Golden {
            case: Case::described(entry, |input| bytes(input, "at", json::count(input, "bytes")?))?,
            roundings: pairs().map(rounding).collect::<Result<_>>()?,
            intervals,
            slabs,
            dtype: entry["dtype"].as_str().unwrap_or_default().to_owned(),
            judge: match json::text(entry, "judge")? {
                "intervals" => Judge::Intervals,
                "verify" => Judge::Verify,
                "refusal" => Judge::Refusal,
                other => return Err(format!("there is no judge {other:?}").into()),
            },
            unjudged: entry["unjudged"].as_bool().ok_or("`unjudged` is absent or invalid")?,
        })
    }
}

/// A golden folder with at least one case.
pub struct Goldens {
    folder: PathBuf,
    manifest: Value,
}

impl Goldens {
    pub fn open(folder: impl AsRef<Path>) -> Result<Goldens> {
        let folder = folder.as_ref().to_owned();
        let path = folder.join("manifest.json");
        let manifest = Goldens::read_manifest(&path).map_err(cannot_read(&path))?;
        Ok(Goldens { folder, manifest })
    }

    /// It ties an OUTPUTS folder to this set.
    pub fn id(&self) -> &str {
        self.manifest["id"].as_str().unwrap_or_default()
    }

    /// The ops that were asked for by name, and have cases here.
    pub(crate) fn named(&self) -> BTreeSet<String> {
        let entries = self.manifest["cases"].as_array().into_iter().flatten();
        let names = self.manifest["settings"]["named"].as_array().into_iter().flatten().filter_map(Value::as_str);
        names.filter(|name| entries.clone().any(|entry| entry["op"] == *name)).map(str::to_owned).collect()
    }

    /// The cases in order. One data file is held at a time, and each is checked as it is read.
    pub fn cases(&self) -> impl Iterator<Item = Result<Golden>> + '_ {
        let (mut held, mut data) = (None, Vec::new());
        let entries = self.manifest["cases"].as_array().into_iter().flatten();
        entries.enumerate().map(move |(number, entry)| {
            let name = entry["file"].as_str().unwrap_or_default();
            if held != Some(name) {
                let path = self.folder.join(name);
                data = Goldens::read_data(&path, &self.manifest["files"][name]).map_err(cannot_read(&path))?;
                held = Some(name);
            }
            let described = Golden::described(entry, &data, self.manifest["settings"]["profile"] == "relaxed");
            let described = described.map_err(|cause| format!("case {number}: {cause}").into());
            described.map_err(cannot_read(&self.folder.join("manifest.json")))
        })
    }

    fn read_manifest(path: &Path) -> Result<Value> {
        if size_of(path)? > MOST_MANIFEST_BYTES {
            return Err(format!("it is larger than {MOST_MANIFEST_BYTES} bytes").into());
        }
        let manifest: Value = serde_json::from_str(fs::read_to_string(path)?.trim_start_matches('\u{feff}'))?;
        json::require_format(&manifest, FORMAT)?;
        json::text(&manifest, "id")?;
        let entries = json::list(&manifest, "cases")?;
        if entries.is_empty() {
            return Err("it holds no cases".into());
        }
        for entry in entries {
            let name = json::text(entry, "file")?;
            let is_plain = |stem: &str| stem.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
            if !name.strip_suffix(".safetensors").is_some_and(is_plain) {
                return Err(format!("{name:?} points outside the folder, or is no name of a golden file").into());
            }
        }
        Ok(manifest)
    }

    fn read_data(path: &Path, stated: &Value) -> Result<Vec<u8>> {
        if stated["bytes"] != size_of(path)? {
            return Err("it is cut or damaged: its size is not the one in manifest.json".into());
        }
        let data = fs::read(path)?;
        if stated["crc32"] != crc32fast::hash(&data) {
            return Err("it is damaged: its checksum is not the one in manifest.json".into());
        }
        Ok(data)
    }
}
