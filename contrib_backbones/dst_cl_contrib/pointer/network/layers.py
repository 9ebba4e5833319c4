"""Matrix products that stay fast in bf16 on a CPU.

There, each new shape has a kernel compiled for it, which costs more than a head's small products.
So large products are rounded up to a few shapes, and small ones stay in fp32.
"""

import torch
from torch import Tensor, nn
from torch.nn.functional import linear, pad

_FEW_ROWS = 256


def rounded(count: int) -> int:
    """Up to one of four sizes in each doubling."""
    step = 1 << max(count.bit_length() - 3, 0)
    return -(-count // step) * step


def small_product(left: Tensor, right: Tensor) -> Tensor:
    if not torch.is_autocast_enabled("cpu"):
        return left @ right
    with torch.autocast("cpu", enabled=False):
        return left.float() @ right.float()


class Linear(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        if not torch.is_autocast_enabled("cpu"):
            return linear(input, self.weight, self.bias)
        rows = input.numel() // self.in_features
        if rows < _FEW_ROWS or min(self.weight.shape) < 16:
            with torch.autocast("cpu", enabled=False):
                return linear(input.float(), self.weight, self.bias)
        if (extra := rounded(rows) - rows) == 0:
            return linear(input, self.weight, self.bias)
        padded = pad(input.reshape(rows, -1).bfloat16(), (0, 0, 0, extra))
        return linear(padded, self.weight, self.bias)[:rows].view(*input.shape[:-1], -1)
