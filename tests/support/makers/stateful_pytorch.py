"""Run by the executorch toolkit's Python. Saves models with hidden state, each with steps and their true outputs."""

import copy
from pathlib import Path

import numpy as np
import torch
from executorch.exir import ExecutorchBackendConfig, to_edge
from executorch.exir.passes.init_mutable_pass import InitializedMutableBufferPass
from torch import nn

STEPS = 12


class Attending(nn.Module):
    """A cache of keys and values. Its position has a name that does not give it away."""

    def __init__(self):
        super().__init__()
        self.embed, self.qkv, self.out = nn.Embedding(50, 16), nn.Linear(16, 48), nn.Linear(16, 20)
        self.register_buffer("keys", torch.zeros(16, 16))
        self.register_buffer("values", torch.zeros(16, 16))

    def forward(self, word, t):
        x = self.embed(word)
        query, key, value = self.qkv(x).chunk(3, -1)
        self.keys[t], self.values[t] = key, value
        weights = (query @ self.keys.T).masked_fill(torch.arange(16) > t, -30).softmax(-1)
        return self.out(4 * weights @ self.values + x)


class Filling(nn.Module):
    """Starts from values other than zero, and counts its own steps into a tape that is full after 16."""

    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(8, 8)
        self.register_buffer("level", torch.linspace(-1, 1, 8)[None])
        self.register_buffer("tape", torch.zeros(16, 8))
        self.register_buffer("count", torch.zeros(1, dtype=torch.int64))

    def forward(self, x):
        self.level.copy_(torch.tanh(self.linear(x + 2 * self.level)))
        self.tape[self.count] = self.level
        self.count.add_(1)
        return self.level + self.tape.sum(0)


class Echo(nn.Module):
    """Writes through views."""

    def __init__(self):
        super().__init__()
        self.register_buffer("ring", torch.ones(3, 8))

    def forward(self, x):
        self.ring[1:] = self.ring[:-1].clone()
        self.ring[0].mul_(0.5).add_(x[0])
        return x + self.ring.sum(0)


class Unregistered(nn.Module):
    """Its state is a parameter, written through a view, and a plain attribute."""

    def __init__(self):
        super().__init__()
        self.linear, self.out = nn.Linear(8, 4), nn.Linear(8, 8)
        self.sums, self.mean = nn.Parameter(torch.ones(1, 8), requires_grad=False), torch.ones(1, 8)

    def forward(self, x):
        self.sums[:, :4].add_(self.linear(x))
        return self.out(self.sums) + self.mean.mul_(0.5).add_(x)


class Deciding(nn.Module):
    """Sets attributes: a tensor that is read before, a flag, a count, and others in a branch and a loop."""

    def __init__(self):
        super().__init__()
        self.last, self.total, self.begun, self.count, self.decay = torch.ones(1, 8), torch.zeros(1, 8), False, 3, 1.0

    def forward(self, x):
        before = self.last
        self.last = x
        if bool(x.sum() > 0):
            self.total = self.total + x
        for _ in range(self.count % 2 + 1):
            self.decay = self.decay * 0.9
        y = x - before if self.begun else x
        self.begun = True
        self.count += 1
        return y * self.decay + self.total


class Growing(nn.Module):
    def __init__(self):
        super().__init__()
        self.seen = torch.zeros(0, 8)

    def forward(self, x):
        self.seen = torch.cat([self.seen, x])
        return self.seen.mean(0)


class Remembering(nn.Module):
    """Keeps a table only to save working it out again."""

    def __init__(self):
        super().__init__()
        self.table = torch.zeros(0)

    def forward(self, x):
        if self.table.size(0) != x.size(1):
            self.table = torch.arange(x.size(1)).float()
        return x + self.table


def record(name, module, **inputs):
    live = copy.deepcopy(module)
    np.savez(f"{name}.inputs.npz", **inputs)
    np.savez(f"{name}.outputs.npz", output=torch.stack([live(*step) for step in zip(*inputs.values(), strict=True)]))
    return module


torch.manual_seed(0)
torch.set_grad_enabled(False)
words, times, rows = torch.randint(50, (STEPS, 1)), torch.arange(STEPS)[:, None], torch.randn(STEPS, 1, 8)
attending = record("attending", Attending().eval(), word=words, t=times)
torch.export.save(torch.export.export(attending, (words[0].clone(), times[0].clone())), "attending.pt2")
filling = torch.export.export(record("filling", Filling().eval(), x=rows), (rows[0].clone(),))
torch.export.save(filling, "filling.pt2")
unregistered = record("unregistered", Unregistered().eval(), x=rows)
program = torch.export.export(unregistered, (rows[0].clone(),))
program.constants["mean"].fill_(1)  # Exporting really writes to a plain attribute.
torch.export.save(program, "unregistered.pt2")
initialised = ExecutorchBackendConfig(passes=[InitializedMutableBufferPass([""])])
Path("filling.pte").write_bytes(to_edge(filling).to_executorch(initialised).buffer)

echo = torch.jit.trace(record("echo", nn.Sequential(Echo()), input=rows), rows[0], check_trace=False)
getattr(echo, "0").ring.fill_(1)  # Tracing ran it.
torch.jit.save(echo, "echo.pt")
for name, module in (("deciding", Deciding()), ("growing", Growing()), ("remembering", Remembering())):
    torch.jit.save(torch.jit.script(record(name, module, x=rows)), f"{name}.pt")
    # A scripted model states no shapes, so a stack of samples would be taken for one.
    np.savez(f"{name}.inputs.npz", **{f"x/{index}": row for index, row in enumerate(rows)})
