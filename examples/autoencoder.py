"""Real digits v a GAN's, in the code of an autoencoder that is fitted on the very rows that are tested.

python examples/autoencoder.py DATA_FOLDER      digits.py describes and credits the data
"""

import argparse
from pathlib import Path

import torch
from digits import draw_digits
from torch import nn

import flashmmd


class Autoencoder(nn.Module):
    """flashmmd copies it, calls `fit` with the shuffled pooled rows, and compares what `forward` returns."""

    def __init__(self, pixels: int, code: int, epochs: int) -> None:
        super().__init__()
        self.encoder = nn.Sequential(nn.Flatten(), nn.Linear(pixels, 256), nn.ReLU(), nn.Linear(256, code))
        self.decoder = nn.Sequential(nn.Linear(code, 256), nn.ReLU(), nn.Linear(256, pixels))
        self.epochs = epochs

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        return self.encoder(images)

    def fit(self, images: torch.Tensor) -> None:
        optimiser = torch.optim.Adam(self.parameters(), lr=2e-3)
        for _ in range(self.epochs):
            for batch in images[torch.randperm(len(images))].split(128):
                logits = self.decoder(self.encoder(batch))
                optimiser.zero_grad()
                nn.functional.binary_cross_entropy_with_logits(logits, batch.flatten(1)).backward()
                optimiser.step()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="the folder with mnist_test.npz and mnist_gan.npz")
    parser.add_argument("--rows", type=int, default=1000, help="images in each sample")
    parser.add_argument("--epochs", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()

    real, other_real, generated = draw_digits(options.data, options.rows, options.seed)
    torch.manual_seed(options.seed)  # for the initial weights
    autoencoder = Autoencoder(real[0].size, code=16, epochs=options.epochs)
    for title, y in (("real v GAN", generated), ("real v real", other_real)):
        pixels = flashmmd.mmd_fuse(real, y, rng=options.seed)
        codes = flashmmd.mmd_fuse(real, y, features=autoencoder, rng=options.seed)
        print(f"{title:12} pixels p = {pixels.pvalue:.4f}   autoencoder p = {codes.pvalue:.4f}")


if __name__ == "__main__":
    main()
