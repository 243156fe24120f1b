rfft:
  summary: The Fourier transform of a real signal along its last axis, without the mirrored half.
  formula: y[k] = sum_j x[j] * exp(-2*pi*i*j*k/n_fft) for k up to n_fft/2, over sqrt(n_fft) if normalized
  params:
    x: &signal {type: tensor, dtypes: [floats]}
    n_fft: &length {type: int, at_least: 1, default: null}
    normalized: &off {type: bool, default: false}
  outputs:
    y: {shape: {half_spectrum: [x, n_fft]}, dtype: &complex {spectrum_type: x}}
  works_in: &own {first_of: x}
  mixes: &time {last_axes: x}
  cases:
    shapes:
      - {x: [A, N]}
      - {x: [N]}
      - {x: [A, B, N], n_fft: N+3}
      - {x: [A, N+k], n_fft: N}
      - {x: [N, 400]}
    data: [impulse, spike, constant, wide, tiny, nan]
    work: &transforming {transforming: []}
    grain: 8
  assumes:
    - The signal is cut or padded with zeros to n_fft, which is its own length by default.
    - &complex_result The result is complex128 for f64 and complex128, and complex64 otherwise. A transform of anything that is not
      finite is not judged, except that a NaN must reach the real part of the first bin.
  examples:
    - {x: [1, 2, 3, 4], y: {complex64: [10, "-2+2j", -2]}}
    - {x: [0, 2], n_fft: 4, normalized: true, y: {complex64: [1, "-1j", -1]}}
    - {x: [], raises: x must not have an empty last axis}

stft:
  summary: The Fourier transforms of overlapping frames of a signal, as [..., frequency, frame].
  formula: y[k, m] = sum_j window[j] * x[m*hop_length + j - pad] * exp(-2*pi*i*j*k/n_fft)
  params:
    x: {type: tensor, dtypes: [floats, complexes]}
    n_fft: {type: int, at_least: 1, tries: [64, 512]}
    hop_length: *length
    win_length: *length
    window: {type: tensor, dtypes: [floats, complexes], default: null, data: scale}
    center: {type: bool, default: true}
    pad_mode: {type: enum, among: [reflect, constant, replicate, circular], default: reflect}
    normalized: *off
    onesided: {type: bool, default: null, derive: {all_real: [x, window]}}
  outputs:
    y: {shape: {spectrogram: [x, n_fft, hop_length, win_length, window]}, dtype: *complex}
  works_in: {promote: [x, window]}
  constraints:
    - same_precision: [x, window]
  mixes: *time
  cases:
    shapes:
      - {x: [A, N+n_fft//2], n_fft: 8, hop_length: 3, window: [n_fft]}
      - {x: [2*N], n_fft: N, hop_length: N//2+1, window: [N]}
      - {x: [A, N+n_fft//2+2], n_fft: 9, win_length: k+1, window: [k+1]}
      - {x: [2, A, N+n_fft//2+1], n_fft: 6, hop_length: s, win_length: 3}
      - {x: [N+n_fft], n_fft: 400, hop_length: 160, window: [n_fft]}
    data: [impulse, spike, wide, tiny]
    work: *transforming
    grain: 16
  corners:
    - {x: {shape: [A, N], data: nan}, n_fft: 8, hop_length: 3, window: [8]}
    - {x: [N], n_fft: 8, window: {shape: [8], data: nan}}
    - {x: [2, 30], n_fft: 8, window: {shape: [8], dtype: complex64, data: normal}, only_in: [f32, complex64]}
  assumes:
    - hop_length is n_fft/4 by default. win_length is the window's length, or n_fft, and a missing window is all ones. A
      shorter window is centred in the frame.
    - center pads both ends by n_fft/2 in pad_mode. normalized divides by sqrt(n_fft).
    - The signal and the window may each be complex. Only the spectrum of real ones can be onesided, and by default is.
    - *complex_result
  examples:
    - {x: [1, 2, 4], n_fft: 2, hop_length: 1, center: false, y: {complex64: [[3, 6], [-1, -2]]}}
    - {x: [1, 2, 4], n_fft: 2, hop_length: 2, window: [1, 10], y: {complex64: [[12, 42], [-8, -38]]}}
    - {as: complex64, x: [1, 1j, -1, -1j], n_fft: 4, center: false, y: [[0], [4], [0], [0]]}
    - {as: complex64, x: [1, 1j], n_fft: 2, hop_length: 1, onesided: true, raises: onesided cannot be true}
    - {x: [1, 2], n_fft: 4, raises: n_fft may pad by at most 1}

resample:
  summary: Change a signal's sampling rate along its last axis, with a windowed sinc filter.
  formula:
    y[j] = F/o * sum_i x[i] * sinc(t) * window(t) over |t| < W, where t = F*(i/o - j/n), F = rolloff*min(o, n), o and n
    are the rates, and W is lowpass_filter_width
  params:
    x: *signal
    orig_freq: &rate {type: int, at_least: 1}
    new_freq: *rate
    lowpass_filter_width: {type: int, at_least: 1, default: 6, tries: [2]}
    rolloff: {type: float, default: 0.99, tries: [0.8]}
    beta: {type: float, at_least: 0, default: null, tries: [14.77]}
  outputs:
    y: {shape: {at_new_rate: [x, rolloff, beta]}, dtype: *own}
  mixes: *time
  cases:
    shapes:
      - {x: [A, N], orig_freq: 48000, new_freq: 32000}
      - {x: [N], orig_freq: 8000, new_freq: 16000}
      - {x: [A, B, N], orig_freq: o, new_freq: n}
      - {x: [A, N], orig_freq: 44100, new_freq: 16000}
      - {x: [N], orig_freq: 5, new_freq: 7, lowpass_filter_width: 16, rolloff: 0.9475, beta: 5}
    data: [spike, impulse, constant, wide, nan, inf]
    work: {filtering: []}
    grain: 16
  assumes:
    - The meaning is that of torchaudio's resample. The result has ceil(length*n/o) samples, the signal is zero outside,
      and equal rates copy it.
    - The window is Hann's, cos(pi*t/(2*W))^2, unless beta is given for Kaiser's.
    - A kernel may compute its filter in the compute type, and may spread a NaN over a whole period of the two rates.
  examples:
    - {x: [1, 3], orig_freq: 1, new_freq: 2, lowpass_filter_width: 1, rolloff: 1, y: [1, 1.27323954, 3, 0.954929659]}
    - {x: [1], orig_freq: 1, new_freq: 2, rolloff: 0, raises: "rolloff must be in (0, 1]"}
