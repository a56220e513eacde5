"""The zoo's networks, for a training loop of one's own."""

from collections.abc import Sequence
from typing import Any

from boundarylens.arguments import checked
from boundarylens.zoo import Architecture


@checked
def build_network(
    name: str,
    input_shape: Sequence[int] = (3, 32, 32),
    classes: int = 10,
    *,
    width: float | None = None,
) -> Any:
    """Build an untrained network of one of the bundled architectures.

    A run that is recorded from such a network can be loaded again without any code of yours.

    Args:
        name: The architecture: "cnn", "fc", "vgg11", "vgg16", "vgg19", "resnet18", "resnet20",
            "resnet32", "resnet44", "resnet56", "preact-resnet18", "wrn28", "densenet121", "dla",
            "vit" or "mixer".
        input_shape: The shape of one input, which for images is (channels, height, width).
        classes: The number of outputs.
        width: The architecture's width, such as the channels of its first stage. The default is the
            published size.

    Returns:
        A torch module whose final layer is named `linear`.

    Examples:
        >>> import boundarylens as bl
        >>> net = bl.build_network("cnn", (1, 28, 28), classes=10, width=4)
        >>> net.linear.out_features
        10
    """
    return Architecture(name, tuple(input_shape), classes, width).build()
