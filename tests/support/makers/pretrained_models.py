"""Run by a toolkit's Python. Exports two public models from Hugging Face, with real inputs and their own answers."""

from pathlib import Path

import numpy as np
import torch
import transformers
from huggingface_hub import hf_hub_download
from PIL import Image
from safetensors.torch import load_file
from sklearn.datasets import load_sample_images
from torch import nn


class Block(nn.Module):
    def __init__(self, before, after):
        super().__init__()
        stride = after // before
        self.conv1, self.bn1 = nn.Conv2d(before, after, 3, stride, 1, bias=False), nn.BatchNorm2d(after)
        self.conv2, self.bn2 = nn.Conv2d(after, after, 3, 1, 1, bias=False), nn.BatchNorm2d(after)
        shortcut = [nn.Conv2d(before, after, 1, stride, bias=False), nn.BatchNorm2d(after)] if stride > 1 else []
        self.downsample = nn.Sequential(*shortcut)

    def forward(self, x):
        return (self.bn2(self.conv2(self.bn1(self.conv1(x)).relu())) + self.downsample(x)).relu()


class ResNet18(nn.Module):
    """timm's own class would need torchvision, which has no build for the pinned CPU torch on PyPI."""

    def __init__(self):
        super().__init__()
        self.conv1, self.bn1, self.fc = nn.Conv2d(3, 64, 7, 2, 3, bias=False), nn.BatchNorm2d(64), nn.Linear(512, 1000)
        for number, width in enumerate((64, 128, 256, 512), 1):
            self.add_module(f"layer{number}", nn.Sequential(Block(max(width // 2, 64), width), Block(width, width)))

    def forward(self, image):
        x = nn.functional.max_pool2d(self.bn1(self.conv1(image)).relu(), 3, 2, 1)
        return self.fc(self.layer4(self.layer3(self.layer2(self.layer1(x)))).mean((2, 3)))


def crops(folder, count, seed):
    generator, photos, found = np.random.default_rng(seed), load_sample_images().images, []
    Path(folder).mkdir()
    for index in range(count):
        top, left = generator.integers(0, 200), generator.integers(0, 400)
        found.append(photos[index % 2][top : top + 224, left : left + 224])
        Image.fromarray(found[-1]).save(f"{folder}/{index}.png")
    return np.stack(found)


torch.set_grad_enabled(False)
resnet = ResNet18().eval()
resnet.load_state_dict(load_file(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors")))
crops("calibration", 24, seed=0)
normalised = (crops("photos", 16, seed=1) / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
images = torch.tensor(normalised, dtype=torch.float32).permute(0, 3, 1, 2).contiguous()
torch.export.save(torch.export.export(resnet, (images[:1].clone(),)), "resnet18.pt2")
np.savez("resnet18.outputs.npz", output=resnet(images)[:, None].numpy())

name = "sentence-transformers/all-MiniLM-L6-v2"
encoder = transformers.AutoModel.from_pretrained(name).eval()
sentence = dict(transformers.AutoTokenizer.from_pretrained(name)("The board ran the model.", return_tensors="pt"))
torch.export.save(torch.export.export(encoder, (), sentence), "minilm.pt2")
for side, tensors in (("inputs", sentence), ("outputs", encoder(**sentence))):
    np.savez(f"minilm.{side}.npz", **{key: tensor.numpy() for key, tensor in tensors.items()})
Path("minilm.onnx").symlink_to(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"))
