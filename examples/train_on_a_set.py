"""Condense through a running service, then train a network of your own on the result."""

import sys

import torch
from torch import nn
from torch.utils.data import DataLoader

from decoct import Client, load

folder = sys.argv[1] if len(sys.argv) > 1 else "out"
job = Client().submit(dataset="digits", method={"name": "dm", "steps": 100}, effort="quick", evaluation=None)
job.wait().download(folder)

torch.manual_seed(0)
condensed = load(folder)
network = nn.Sequential(nn.Flatten(), nn.LazyLinear(64), nn.ReLU(), nn.Linear(64, len(condensed.classes)))
optimizer = torch.optim.Adam(network.parameters(), lr=0.01)
for _ in range(30):
    for images, labels in DataLoader(condensed, batch_size=50, shuffle=True):
        loss = nn.functional.cross_entropy(network(condensed.preprocess(images)), labels)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
print(f"Trained on {len(condensed)} images to a loss of {loss.item():.3f}")
