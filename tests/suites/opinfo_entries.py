"""The entries of OpInfo that are replayed, without `nn.functional.`. A name may include a variant."""

_NAMES = """
    H T __getitem__ __radd__ __rdiv__ __rmatmul__ __rmod__ __rmul__ __rpow__ __rsub__ _batch_norm_with_update _chunk_cat
    _native_batch_norm_legit _softmax_backward_data _unsafe_masked_index _unsafe_masked_index_put_accumulate
    _upsample_bilinear2d_aa abs acos acosh adaptive_avg_pool1d adaptive_avg_pool2d adaptive_avg_pool3d
    adaptive_max_pool1d adaptive_max_pool2d adaptive_max_pool3d add addbmm addcdiv addcmul addmm addmv addr alias_copy
    all allclose alpha_dropout amax amin aminmax any arange argmax argmin argsort argwhere as_strided as_strided_copy
    asin asinh atan atan2 atanh atleast_1d atleast_2d atleast_3d avg_pool1d avg_pool2d avg_pool3d baddbmm batch_norm
    bernoulli bfloat16 bilinear binary_cross_entropy binary_cross_entropy_with_logits bincount bitwise_and
    bitwise_left_shift bitwise_not bitwise_or bitwise_right_shift bitwise_xor block_diag bmm bool broadcast_tensors
    broadcast_to bucketize byte cartesian_prod cat cdist cdouble ceil celu cfloat channel_shuffle char cholesky chunk
    clamp clamp_max clamp_min clone column_stack combinations complex conj conj_physical constant_pad_nd contiguous
    conv1d conv2d conv3d conv_transpose1d conv_transpose2d conv_transpose3d copysign corrcoef cos cosh
    cosine_embedding_loss cosine_similarity count_nonzero cov cross cross_entropy cummax cummin cumprod cumsum
    cumulative_trapezoid deg2rad diag diag_embed diagflat diagonal diagonal_copy diagonal_scatter diff dist div dot
    double dropout dropout2d dropout3d dsplit dstack einsum elu embedding embedding_bag empty empty_like empty_strided
    eq equal erf erfc erfinv exp exp2 expand expand_as expand_copy expm1 exponential eye feature_alpha_dropout
    fft.fftshift fft.ifftshift fft.ihfft fft.ihfftn fft.rfft fft.rfftn fill flatten flip fliplr flipud float float_power
    floor floor_divide fmax fmin fmod frac frexp full full_like gather gaussian_nll_loss ge gelu glu gradient
    grid_sample grid_sampler_2d grid_sampler_3d group_norm gt half hardshrink hardsigmoid hardswish hardtanh heaviside
    hinge_embedding_loss histc histogram hsplit hstack huber_loss hypot imag index_add index_copy index_fill index_put
    index_select inner instance_norm int interpolate isclose isfinite isin isinf isnan isneginf isposinf isreal kl_div
    kron kthvalue l1_loss layer_norm le leaky_relu lerp linalg.cholesky linalg.cholesky_ex linalg.cross linalg.diagonal
    linalg.eig linalg.eigh linalg.eigvalsh linalg.lu linalg.matrix_norm linalg.matrix_power linalg.multi_dot linalg.qr
    linalg.solve_triangular linalg.svd linalg.svdvals linalg.vander linalg.vecdot linalg.vector_norm linear
    linear_cross_entropy linspace log log10 log1p log2 log_softmax logaddexp logaddexp2 logical_and logical_not
    logical_or logical_xor logit logsigmoid logsumexp long lt mH mT margin_ranking_loss masked_fill masked_scatter
    masked_select matmul max max_pool1d max_pool2d max_pool3d maximum mean median meshgrid min minimum mish mm movedim
    mse_loss msort mul multi_head_attention_forward multi_margin_loss multilabel_soft_margin_loss multinomial mv
    nan_to_num nanmean nanmedian nanquantile nansum narrow narrow_copy native_batch_norm native_group_norm
    native_layer_norm ne neg new_empty new_empty_strided new_full new_ones new_zeros nll_loss nonzero normal.in_place
    normalize one_hot ones ones_like outer pad pairwise_distance pdist permute permute_copy pixel_shuffle
    pixel_unshuffle poisson_nll_loss polar positive pow prelu prod put qr quantile rad2deg rand_like randint
    randint_like randn randn_like ravel real reciprocal relu relu6 remainder renorm repeat repeat_interleave reshape
    reshape_as resolve_conj resolve_neg rms_norm roll rot90 round rsqrt rsub scalar_tensor scaled_dot_product_attention
    scatter scatter_add scatter_reduce searchsorted select select_scatter selu sgn short sigmoid sign signbit silu sin
    sinc sinh slice slice_scatter smooth_l1_loss soft_margin_loss softmax softmin softplus softshrink softsign sort
    special.entr special.ndtr special.xlog1py split split_with_sizes split_with_sizes_copy sqrt square squeeze
    squeeze_copy stack std std_mean stft sub sum sum_to_size t t_copy take take_along_dim tan tanh tanhshrink tensordot
    threshold tile to topk torch.ops.aten._safe_softmax.default trace transpose transpose_copy trapezoid trapz tril
    triplet_margin_loss triplet_margin_with_distance_loss triu true_divide trunc unbind unbind_copy unflatten unfold
    unfold_copy uniform unique unique_consecutive unsafe_chunk unsafe_split unsqueeze unsqueeze_copy upsample_bilinear
    upsample_nearest var var_mean vdot view view_as view_as_complex view_copy vsplit vstack where xlogy zero_ zeros
    zeros_like
"""
ENTRIES = frozenset(_NAMES.split())
