"""transformers on PyTorch at its best: SDPA, fused AdamW, and segments grouped by length across all the data."""

from typing import Any

import torch
import transformers
from timing import read_job, take_turns

BATCH_TOKENS, MAX_PADDING = 2048, 0.05

job = read_job()
torch.set_num_threads(job["threads"])
encoder = transformers.AutoModel.from_pretrained(
    job["model"], attn_implementation="sdpa", attention_probs_dropout_prob=0.0, add_pooling_layer=False
)
if job["mode"] == "int8":
    encoder = torch.ao.quantization.quantize_dynamic(encoder, {torch.nn.Linear})
head = torch.nn.Sequential(torch.nn.Dropout(0.1), torch.nn.Linear(encoder.config.hidden_size, 2))
model = torch.nn.ModuleList([encoder, head])
optimizer = torch.optim.AdamW(model.parameters(), 1e-5, fused=True)

groups: list[list[list[int]]] = [[]]
for segment in sorted(job["segments"], key=len, reverse=True):
    widened = [*groups[-1], segment]
    positions = len(widened) * len(widened[0])
    if positions > BATCH_TOKENS or sum(map(len, widened)) < (1 - MAX_PADDING) * positions:
        groups.append([])
    groups[-1].append(segment)


def batch_of(group: list[list[int]]) -> tuple[Any, Any]:
    ids = torch.tensor([segment + [job["pad_id"]] * (len(group[0]) - len(segment)) for segment in group])
    return ids, (ids != job["pad_id"]).long()


def logits_of(ids: Any, mask: Any) -> Any:
    with torch.autocast("cpu", torch.bfloat16, enabled=job["mode"] == "bfloat16"):
        hidden = encoder(input_ids=ids, attention_mask=mask).last_hidden_state
    return head((hidden * mask[..., None]).sum(1) / mask.sum(1, keepdim=True))


batches = list(map(batch_of, groups))


def train() -> None:
    model.train()
    for step in range(job["steps"]):
        for ids, mask in batches[step :: job["steps"]]:
            torch.nn.functional.cross_entropy(logits_of(ids, mask), torch.arange(len(ids)) % 2).backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()


def predict() -> None:
    model.eval()
    with torch.inference_mode():
        for batch in batches:
            logits_of(*batch)


take_turns({"train": train, "predict": predict})
