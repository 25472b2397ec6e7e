"""Run by a toolkit's Python: what a user of edgeweb.deploy would write. It saves the job and its own answer."""

import json
from pathlib import Path

import numpy as np
import torch

import edgeweb


class TinyNet(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.linear, self.dropout = torch.nn.Linear(4, 3), torch.nn.Dropout(0.5)

    def forward(self, x, shift):
        return {"logits": self.dropout(self.linear(x)) + shift}


class TakesADict(torch.nn.Module):
    def forward(self, batch):
        return batch["a"] * 2


queued = edgeweb.deploy(TakesADict(), {"a": torch.rand(2)}, soc="host", backend="onnxruntime-cpu", wait=False)
model = TinyNet()
example = {"shift": torch.rand(1), "x": torch.rand(2, 4, requires_grad=True)}
job = edgeweb.deploy(model, example, soc="host", backend="onnxruntime-cpu", runs=2, download="out", check=True)
Path("job.json").write_text(json.dumps({"job": job, "queued": queued, "still_training": model.dropout.training}))
np.savez("answer.npz", logits=model.eval()(**example)["logits"].detach().numpy())
