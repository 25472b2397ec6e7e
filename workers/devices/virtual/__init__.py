"""Virtual arm64 boards: the real adbd and qemu in a sandbox, driven by the same code as a phone."""

from workers.devices.virtual.emulation import toolkits

__all__ = ["toolkits"]
