"""A 3 x 3 convolution by Winograd's method down the columns, and directly along the rows.

A band of m output rows takes m + 2 convolutions of one row instead of 3 m. The transforms cost
the same for any number of channels, so only wide layers gain.
"""

from typing import Any

import torch
from torch import Tensor, nn

_ONEDNN: Any = torch.ops.mkldnn
_POINTS = (0, 1, -1, 1 / 2, -1 / 2, 2, -2, 3 / 4, -4 / 3)  # these keep the error near 1e-5
_ALONG_ROWS = ([0, 1], [1, 1], [1, 1], 1)
_WIDE = 128
HEIGHTS = range(4, 33)  # past these, the dense transforms cost more than they save


def suits_winograd(conv: nn.Conv2d) -> bool:
    geometry = (conv.kernel_size, conv.stride, conv.padding, conv.dilation, conv.groups)
    plain = geometry == ((3, 3), (1, 1), (1, 1), (1, 1), 1)
    return plain and min(conv.in_channels, conv.out_channels) >= _WIDE


def _powers(points: int, coefficients: int) -> Tensor:
    """Evaluates a polynomial at each of the points, the last of which is infinity."""
    finite = torch.tensor(_POINTS[: points - 1]).double()[:, None] ** torch.arange(coefficients)
    return torch.cat([finite, torch.eye(coefficients)[-1:]])


class Winograd:
    """For channels-last inputs of one height."""

    def __init__(self, weight: Tensor, bias: Tensor | None, height: int, width: int) -> None:
        self.height = height
        bands = -(-height // (len(_POINTS) - 1))
        rows = -(-height // bands)
        span = rows + 2
        spread = torch.zeros(span, bands, bands * rows + 2)
        gather = torch.zeros(bands * rows, span, bands)
        for band, top in enumerate(range(0, bands * rows, rows)):
            spread[:, band, top : top + span] = _powers(span, span).inverse().T
            gather[top : top + rows, :, band] = _powers(span, rows).T
        self._spread = spread[..., 1 : height + 1].contiguous()  # the padding's rows are zero
        self._gather = gather[:height].flatten(1)
        kernels = torch.einsum("pk,oikw->poiw", _powers(span, 3).float(), weight)
        size = [8, weight.shape[1], bands, width]
        self._weights = [
            _ONEDNN._reorder_convolution_weight(
                kernel[:, :, None].contiguous(memory_format=torch.channels_last), *_ALONG_ROWS, size
            )
            for kernel in kernels
        ]
        # Every output row receives the product at the point 1 exactly once.
        self._biases = [bias if point == 1 else None for point in range(span)]

    def __call__(self, x: Tensor) -> Tensor:
        batch, channels, height, width = x.shape
        rows, products = x.permute(0, 2, 3, 1).flatten(2), []
        for spread, weight, bias in zip(self._spread, self._weights, self._biases):
            values = torch.bmm(spread.expand(batch, -1, -1), rows).view(batch, -1, width, channels)
            product = _ONEDNN._convolution_pointwise(
                values.permute(0, 3, 1, 2), weight, bias, *_ALONG_ROWS, "none", [], ""
            )
            products.append(product.permute(0, 2, 3, 1).flatten(2))
        output = torch.bmm(self._gather.expand(batch, -1, -1), torch.cat(products, 1))
        return output.view(batch, height, width, -1).permute(0, 3, 1, 2)
