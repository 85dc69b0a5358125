"""Holds the decoder's logits against those of the Llama model of PyTorch's transformers.

usage: python3 against_torch.py DECODER [MODEL_FOLDER]

Without a folder it makes a random model of 16 layers and width 2048.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import torch
from transformers import LlamaConfig, LlamaForCausalLM


def random_model() -> LlamaForCausalLM:
    torch.manual_seed(0)
    config = LlamaConfig(
        num_hidden_layers=16,
        hidden_size=2048,
        intermediate_size=8192,
        num_attention_heads=32,
        num_key_value_heads=8,
        vocab_size=32000,
    )
    with torch.device("cuda"):
        model = LlamaForCausalLM(config)
    for name, weight in model.named_parameters():
        if "norm" in name:
            torch.nn.init.uniform_(weight, 0.5, 1.5)
    return model.bfloat16()


@torch.no_grad()
def logits_of(folder: Path, dtype: torch.dtype, tokens: torch.Tensor) -> torch.Tensor:
    model = LlamaForCausalLM.from_pretrained(folder, dtype=dtype).cuda()
    return model(tokens[:, :-1]).logits[:, -1].float()


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(sys.argv[2] if len(sys.argv) > 2 else scratch)
        if len(sys.argv) <= 2:
            random_model().save_pretrained(folder)
        for batch in (1, 8):
            saved = Path(scratch) / "result.json"
            weights = folder / "model.safetensors"
            subprocess.run([sys.argv[1], weights, f"--batch={batch}", f"--save={saved}"], check=True)
            result = json.loads(saved.read_text())
            tokens, ours = (torch.tensor(result[key]).cuda() for key in ("tokens", "logits"))
            exact = logits_of(folder, torch.float32, tokens)
            theirs = logits_of(folder, torch.bfloat16, tokens)
            our_error, their_error = (float((x - exact).norm() / exact.norm()) for x in (ours, theirs))
            print(f"batch {batch}: error to f32 {our_error:.4f}; PyTorch's own in bf16 {their_error:.4f}")
            if not our_error < 1.5 * their_error:
                sys.exit("the logits do not agree")


if __name__ == "__main__":
    main()
