"""Real digits v a GAN's, in the features of a ResNet-18 that was trained on ImageNet.

python examples/images.py DATA_FOLDER      digits.py describes and credits the data

The weights, timm/resnet18.a1_in1k by Ross Wightman, are downloaded from the Hugging Face hub.
"""

import argparse
from pathlib import Path

import timm
import torch
from digits import draw_digits
from torch import nn

import flashmmd


class GreyResNet(nn.Module):
    """From grey images with pixels in [0, 1] to the 512 values before the classifier."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.network = timm.create_model("hf_hub:timm/resnet18.a1_in1k", pretrained=True, num_classes=0)
        self.size = size
        for name in ("mean", "std"):
            self.register_buffer(name, torch.tensor(self.network.pretrained_cfg[name]).view(3, 1, 1))

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        resized = nn.functional.interpolate(images[:, None], self.size, mode="bilinear")
        return self.network((resized - self.mean) / self.std)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="the folder with mnist_test.npz and mnist_gan.npz")
    parser.add_argument("--rows", type=int, default=200, help="images in each sample")
    parser.add_argument("--size", type=int, default=64, help="the side to which they are enlarged")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--plot", type=Path, help="save the most typical images here (needs matplotlib)")
    options = parser.parse_args()

    real, other_real, generated = draw_digits(options.data, options.rows, options.seed)
    resnet = GreyResNet(options.size)
    for title, y in (("real v GAN", generated), ("real v real", other_real)):
        pixels = flashmmd.mmd_fuse(real, y, rng=options.seed)
        features = flashmmd.mmd_fuse(real, y, features=resnet, rng=options.seed)
        print(f"{title:12} pixels p = {pixels.pvalue:.4f}   ResNet-18 p = {features.pvalue:.4f}")
    if options.plot:
        result = flashmmd.compare(real, generated, features=resnet, names=("real", "GAN"), rng=options.seed)
        result.plot("images").savefig(options.plot)


if __name__ == "__main__":
    main()
