"""Small torch networks, fitted in a moment."""

import torch


def fit(module, x, y, loss, steps=150):
    optimiser = torch.optim.Adam(module.parameters(), 0.02)
    for _ in range(steps):
        optimiser.zero_grad()
        loss(module(x), y).backward()
        optimiser.step()
    return module.eval()


def network(*widths):
    return torch.nn.Sequential(torch.nn.Linear(*widths[:2]), torch.nn.Tanh(), torch.nn.Linear(*widths[1:]))
