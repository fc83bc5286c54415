"""Trains testdata/tiny-smolvlm to describe the drawn scenes, then measures it on scenes that it has not seen.

The vision tower first learns alone, by classifying the facts in each scene. The whole model then learns to write the
captions, from exactly the tokens and pixels that llama.cpp feeds it.
"""

import argparse
import io
import json
import random
import re
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import torch
from tokenizers import Tokenizer
from torch import Tensor, nn
from torch.nn.functional import cross_entropy
from torch.nn.utils.rnn import pad_sequence
from transformers import SmolVLMForConditionalGeneration

# isort: split
import tiny_checkpoint as tiny

REPOSITORY = Path(__file__).resolve().parents[2]
PROSE = REPOSITORY / "internal/dataset/captions/calibration.txt"
QUESTION = "Describe the scene for a blind person."
SEED = 1

# blvq and its tests draw small indices, which training never sees. Counts are per split.
FIRST_TRAINING_INDEX = 1_000_000
TILED_SCENES = 6000
SINGLE_TILE_SCENES = 3000
UNSEEN_SCENES = 250

VISION_STEPS = 900
CAPTION_STEPS = 1500
VISION_BATCH = 32
CAPTION_BATCH = 16
# A text-only batch is small so that the few hundred lines of prose are not learnt by heart.
PROSE_LINES_PER_BATCH = 6
SCENE_CAPTIONS_PER_BATCH = 2
FACT_LOSS_WEIGHT = 0.3

# Each fact is the first group of its pattern in a caption, or "" where the pattern is absent.
FACT_PATTERNS = {
    "place": r"^An? ([a-z ]+)\.",
    "stairs": r"(CAUTION: stairs ahead|No immediate hazards)\.",
    "obstacle": r"A (\w+) is on the",
    "side": r"on the (left|right),",
    "distance": r"(\d) meters? away",
    "word": r"The sign says (\w+)\.",
}


def read_fact(fact: str, caption: str) -> str:
    found = re.search(FACT_PATTERNS[fact], caption)
    return found.group(1) if found else ""


@dataclass(frozen=True)
class Scenes:
    """Scenes that share one grid. pixels is uint8 [scene, tile, y, x, channel], with the overview as the last tile."""

    captions: list[str]
    pixels: Tensor
    cols: int
    rows: int

    def sample(self, count: int) -> Scenes:
        return self.select(random.sample(range(len(self.captions)), count))

    def select(self, indices: list[int]) -> Scenes:
        return Scenes([self.captions[i] for i in indices], self.pixels[indices], self.cols, self.rows)

    def pixel_values(self) -> Tensor:
        """Returns [scene, tile, channel, y, x], from -1 to 1."""
        return (self.pixels.permute(0, 1, 4, 2, 3).float() / 127.5 - 1).contiguous()

    def placeholders(self) -> str:
        """Returns the text that stands for one picture in llama.cpp's token order."""
        embeddings = tiny.IMAGE * tiny.TOKENS_PER_TILE
        grid = "\n".join(
            "".join(f"{tiny.BOUNDARY}<row_{row + 1}_col_{col + 1}>{embeddings}" for col in range(self.cols))
            for row in range(self.rows)
        )
        return f"{grid}\n\n{tiny.BOUNDARY}{tiny.OVERVIEW}{embeddings}{tiny.BOUNDARY}"


def draw_scenes(first: int, count: int, longest_edge: int) -> Scenes:
    """Returns count scenes of each split, drawn and cut by the Go code."""
    flags = [f"-first={first}", f"-count={count}", f"-tile-size={tiny.TILE_SIZE}", f"-longest-edge={longest_edge}"]
    command = ["go", "run", "./testdata/generate/scenes", *flags]
    stream = io.BytesIO(subprocess.run(command, cwd=REPOSITORY, check=True, stdout=subprocess.PIPE).stdout)
    captions, pixels, cols, rows = [], bytearray(), 0, 0
    while line := stream.readline():
        header = json.loads(line)
        cols, rows = header["cols"], header["rows"]
        captions.append(header["caption"])
        pixels += stream.read((cols * rows + 1) * tiny.TILE_SIZE**2 * 3)
    shape = (len(captions), cols * rows + 1, tiny.TILE_SIZE, tiny.TILE_SIZE, 3)
    return Scenes(captions, torch.frombuffer(pixels, dtype=torch.uint8).view(shape), cols, rows)


def prompt(placeholders: str = "") -> str:
    """Unlike transformers, llama.cpp keeps the space after "User:" when an image follows."""
    return f"{tiny.BOS}User: {placeholders}{QUESTION}{tiny.EOS}\nAssistant:"


def answer(caption: str) -> str:
    return f" {caption}{tiny.EOS}\n"


class Objective:
    """The losses. Its fact classifiers only guide the vision tower and are not saved."""

    def __init__(self, model: SmolVLMForConditionalGeneration, tokenizer: Tokenizer, captions: list[str]) -> None:
        self.model = model
        self.tokenizer = tokenizer
        self.values = {fact: sorted({read_fact(fact, caption) for caption in captions}) for fact in FACT_PATTERNS}
        self.classifiers = nn.ModuleDict(
            {fact: nn.Linear(tiny.TEXT_WIDTH, len(values)) for fact, values in self.values.items()}
        )

    def facts(self, scenes: Scenes) -> Tensor:
        return self._classify(self._embed(scenes), scenes.captions)

    def captions(self, scenes: Scenes) -> Tensor:
        embeddings = self._embed(scenes)
        writing = self._write(prompt(scenes.placeholders()), [answer(c) for c in scenes.captions], embeddings)
        return writing + FACT_LOSS_WEIGHT * self._classify(embeddings, scenes.captions)

    def text(self, lines: list[str]) -> Tensor:
        return self._write("", [prompt() + answer(line) for line in lines], None)

    def _embed(self, scenes: Scenes) -> Tensor:
        """Returns what the text model sees of each scene: [scene, image token, text width]."""
        patches = self.model.model.vision_model(scenes.pixel_values().flatten(0, 1)).last_hidden_state
        return self.model.model.connector(patches).reshape(len(scenes.captions), -1, tiny.TEXT_WIDTH)

    def _classify(self, embeddings: Tensor, captions: list[str]) -> Tensor:
        """Pooling ignores token order, which puts each fact into single tokens, where attention can find it."""
        losses = []
        for fact, values in self.values.items():
            logits = self.classifiers[fact](embeddings).float().logsumexp(dim=1)
            losses.append(cross_entropy(logits, torch.tensor([values.index(read_fact(fact, c)) for c in captions])))
        return torch.stack(losses).mean()

    def _write(self, given: str, continuations: list[str], image_embeddings: Tensor | None) -> Tensor:
        """Returns the next-token loss on the continuations. Padding comes last, so causal attention needs no mask."""
        given_ids = self.tokenizer.encode(given).ids
        turns = [torch.tensor(given_ids + self.tokenizer.encode(text).ids) for text in continuations]
        pad_id = tiny.token_id(self.tokenizer, tiny.PAD)
        ids = pad_sequence(turns, batch_first=True, padding_value=pad_id)
        inputs = self.model.get_input_embeddings()(ids)
        if image_embeddings is not None:
            is_image = (ids == tiny.token_id(self.tokenizer, tiny.IMAGE)).unsqueeze(-1)
            inputs = inputs.masked_scatter(is_image, image_embeddings.float())
        hidden = self.model.model.text_model(inputs_embeds=inputs, use_cache=False).last_hidden_state
        first = max(len(given_ids), 1)
        logits = self.model.lm_head(hidden[:, first - 1 : -1])
        return cross_entropy(logits.flatten(0, 1).float(), ids[:, first:].flatten(), ignore_index=pad_id)


def optimize(objective: Objective, steps: int, peak_rate: float, loss_at: Callable[[int], Tensor]) -> None:
    """Muon moves the matrices inside the layers, which is what makes minutes enough. AdamW moves the rest."""
    named = [*objective.model.named_parameters(), *objective.classifiers.named_parameters()]
    inner = {name: p for name, p in named if p.ndim == 2 and (".layers." in name or ".connector." in name)}
    optimizers = [
        torch.optim.Muon(inner.values(), momentum=0.9, weight_decay=0.05, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW([p for name, p in named if name not in inner], betas=(0.9, 0.98), weight_decay=0.01),
    ]
    recent_losses = []
    for step in range(steps):
        with torch.autocast("cpu", dtype=torch.bfloat16):
            loss = loss_at(step)
        loss.backward()
        nn.utils.clip_grad_norm_([p for _, p in named], 1.0)
        warm_up, cool_down = (step + 1) / 30, (steps - step) / (0.6 * steps)
        for optimizer in optimizers:
            optimizer.param_groups[0]["lr"] = peak_rate * min(warm_up, 1.0, cool_down)
            optimizer.step()
            optimizer.zero_grad()
        recent_losses.append(loss.item())
        if len(recent_losses) == 100:
            print(f"step {step + 1} of {steps}: loss {sum(recent_losses) / len(recent_losses):.3f}", flush=True)
            recent_losses.clear()


def train(folder: Path) -> None:
    random.seed(SEED)
    torch.manual_seed(SEED)
    prose = PROSE.read_text(encoding="utf-8").splitlines()
    tiled = draw_scenes(FIRST_TRAINING_INDEX, TILED_SCENES, tiny.LONGEST_EDGE)
    single_tile = draw_scenes(FIRST_TRAINING_INDEX + TILED_SCENES, SINGLE_TILE_SCENES, tiny.TILE_SIZE)
    tokenizer = tiny.train_tokenizer(
        prose + [f"User: {QUESTION}\nAssistant: {caption}" for caption in tiled.captions[: 2 * len(prose)]]
    )
    model = tiny.new_model(tokenizer)
    objective = Objective(model, tokenizer, tiled.captions + single_tile.captions)

    def vision_loss(step: int) -> Tensor:
        return objective.facts((single_tile if step % 4 == 3 else tiled).sample(VISION_BATCH))

    def caption_loss(step: int) -> Tensor:
        if step % 5 == 4:
            lines = random.sample(prose, PROSE_LINES_PER_BATCH)
            return objective.text(lines + random.sample(tiled.captions, SCENE_CAPTIONS_PER_BATCH))
        return objective.captions((single_tile if step % 5 == 1 else tiled).sample(CAPTION_BATCH))

    optimize(objective, VISION_STEPS, 3e-3, vision_loss)
    optimize(objective, CAPTION_STEPS, 2e-3, caption_loss)
    tiny.save(model, tokenizer, folder)


def describe(model: SmolVLMForConditionalGeneration, tokenizer: Tokenizer, scenes: Scenes) -> list[str]:
    """Returns greedy captions, through the model's public interface."""
    ids = torch.tensor([tokenizer.encode(prompt(scenes.placeholders())).ids] * len(scenes.captions))
    generated = model.generate(
        input_ids=ids,
        attention_mask=torch.ones_like(ids),
        pixel_values=scenes.pixel_values(),
        do_sample=False,
        max_new_tokens=64,
    )
    return [text.strip() for text in tokenizer.decode_batch(generated[:, ids.shape[1] :].tolist())]


def print_accuracy(folder: Path) -> None:
    model = SmolVLMForConditionalGeneration.from_pretrained(folder, dtype=torch.float32)
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    for longest_edge in (tiny.LONGEST_EDGE, tiny.TILE_SIZE):
        scenes = draw_scenes(0, UNSEEN_SCENES, longest_edge)
        pairs = list(zip(describe(model, tokenizer, scenes), scenes.captions, strict=True))
        print(f"longest edge {longest_edge}, {len(pairs)} unseen scenes:")
        for fact in FACT_PATTERNS:
            right = sum(read_fact(fact, got) == read_fact(fact, want) for got, want in pairs)
            print(f"  {fact}: {right / len(pairs):.1%}")
        print(f"  whole caption: {sum(got == want for got, want in pairs) / len(pairs):.1%}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, default=REPOSITORY / "testdata/tiny-smolvlm", help="the checkpoint")
    parser.add_argument("--measure-only", action="store_true", help="measure the checkpoint without training it")
    arguments = parser.parse_args()
    if not arguments.measure_only:
        train(arguments.folder)
    print_accuracy(arguments.folder)


if __name__ == "__main__":
    main()
