from opgold.spec.call import Call
from opgold.spec.dtypes import Shape
from opgold.spec.rules import shapes


@shapes.rule
def digest_shape(_: Call, *extents: int) -> Shape:
    return extents
