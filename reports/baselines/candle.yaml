format: 2
known:
- op: relu
  kind: nan
  dtypes: [f32]
  reason: NaN becomes zero
- op: gather
  kind: error
  dtypes: [f32]
  reason: It refuses a tensor that is not contiguous
- op: index_select
  kind: error
  dtypes: [f32]
  reason: It refuses a tensor that is not contiguous
- op: max_pool2d
  kind: nan
  dtypes: [f32]
  reason: A NaN is passed over unless it comes first
- op: amax
  kind: nan
  dtypes: [f32]
  reason: A NaN is passed over unless it comes first
- op: amin
  kind: nan
  dtypes: [f32]
  reason: A NaN is passed over unless it comes first
- op: argmax
  kind: value
  dtypes: [f32]
  reason: Here too, a NaN is passed over unless it comes first
- op: argmin
  kind: value
  dtypes: [f32]
  reason: Here too, a NaN is passed over unless it comes first
- op: narrow
  kind: error
  dtypes: [f32]
  reason: The bindings refuse a run of no elements that starts at the end
- op: mul
  kind: zero-sign
  dtypes: [f32]
  reason: With a Python number it computes x·a + b, and adding a zero b turns −0 into +0
- op: div
  kind: zero-sign
  dtypes: [f32]
  reason: With a Python number it computes x·a + b, and adding a zero b turns −0 into +0
- op: matmul
  kind: error
  dtypes: [f32]
  reason: It refuses batch axes that one stride cannot step through
