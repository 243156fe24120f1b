format: 2
known:
- op: log_softmax
  kind: error
  dtypes: [f32]
  reason: It refuses an empty array
- op: log_softmax
  kind: crash
  dtypes: [f32]
  reason: Where the axis has one element it crashes, and now and then hangs
- op: leaky_relu
  kind: value
  dtypes: [f32]
  reason: It takes max(slope·x, x), which is right only for a slope of at most 1
- op: selu
  kind: value
  dtypes: [f32]
  reason: Its two constants have only five and six digits, as its manual says
- op: exp
  kind: inf
  dtypes: [f32]
  reason: It overflows early, from half the largest number
- op: sin
  kind: zero-sign
  dtypes: [f32]
  reason: The sign of a zero is lost
- op: sin
  kind: value
  dtypes: [f32]
  reason: Beside a zero, the reduced argument has too few digits, and the result is hundreds of ULP off
- op: cos
  kind: value
  dtypes: [f32]
  reason: Beside a zero, the reduced argument has too few digits, and the result is hundreds of ULP off
- op: erf
  kind: value
  dtypes: [f32]
  reason: It is accurate to about 1e-7 in absolute terms, so a small result has few right digits
- op: erf
  kind: zero-sign
  dtypes: [f32]
  reason: Zero gets the wrong sign
- op: kron
  kind: error
  dtypes: [f32]
  reason: It refuses an empty array
- op: logsumexp
  kind: error
  dtypes: [f32]
  reason: It refuses an empty array
- op: argmax
  kind: error
  dtypes: [f32]
  reason: It refuses an empty array
- op: argmin
  kind: error
  dtypes: [f32]
  reason: It refuses an empty array
- op: log_softmax
  kind: timeout
  dtypes: [f32]
  reason: Where the axis has one element it crashes, and now and then hangs
- op: selu
  kind: inf
  dtypes: [f32]
  reason: Its two constants have only five and six digits, as its manual says
