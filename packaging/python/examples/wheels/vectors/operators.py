"""torch.ops.vectors.saxpy, which autograd and torch.compile take like a built-in operator."""

from typing import Any

import torch

import vectors


@torch.library.custom_op("vectors::saxpy", mutates_args=(), device_types="cuda")
def saxpy(a: float, x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
    if x.shape != y.shape or {x.dtype, y.dtype} != {torch.float32}:
        raise ValueError("saxpy takes two float32 tensors of one shape")
    out = x.new_empty(x.shape)
    with torch.cuda.device(x.device):
        vectors.saxpy(out, a, x.contiguous(), y.contiguous(), x.numel(), x.get_device())
    return out


@saxpy.register_fake
def _(a: float, x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
    return x.new_empty(x.shape)


def _remember(ctx: Any, inputs: tuple[Any, ...], output: torch.Tensor) -> None:
    ctx.a = inputs[0]


saxpy.register_autograd(lambda ctx, gradient: (None, ctx.a * gradient, gradient), setup_context=_remember)
