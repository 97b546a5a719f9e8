"""Downloads SmolLM2-135M-Instruct and writes it to the given path in llama.cpp's format."""

import json
import sys
from pathlib import Path

import gguf
import ml_dtypes
import numpy
from huggingface_hub import hf_hub_download
from safetensors import deserialize

REPOSITORY = "HuggingFaceTB/SmolLM2-135M-Instruct"
SETTINGS = {
    "num_hidden_layers": gguf.GGUFWriter.add_block_count,
    "hidden_size": gguf.GGUFWriter.add_embedding_length,
    "intermediate_size": gguf.GGUFWriter.add_feed_forward_length,
    "max_position_embeddings": gguf.GGUFWriter.add_context_length,
    "num_attention_heads": gguf.GGUFWriter.add_head_count,
    "num_key_value_heads": gguf.GGUFWriter.add_head_count_kv,
    "rms_norm_eps": gguf.GGUFWriter.add_layer_norm_rms_eps,
    "rope_theta": gguf.GGUFWriter.add_rope_freq_base,
    "bos_token_id": gguf.GGUFWriter.add_bos_token_id,
    "eos_token_id": gguf.GGUFWriter.add_eos_token_id,
}


def fetch(name):
    return Path(hf_hub_download(REPOSITORY, name)).read_bytes()


def add_vocabulary(output, tokenizer):
    numbered = sorted((number, token) for token, number in tokenizer["model"]["vocab"].items())
    controls = {token["content"] for token in tokenizer["added_tokens"]}
    output.add_tokenizer_model("gpt2")
    output.add_tokenizer_pre("smollm")
    output.add_add_bos_token(False)
    output.add_token_list([token for _, token in numbered])
    output.add_token_types(
        [gguf.TokenType.CONTROL if token in controls else gguf.TokenType.NORMAL for _, token in numbered]
    )
    output.add_token_merges(
        [" ".join(pair) if isinstance(pair, list) else pair for pair in tokenizer["model"]["merges"]]
    )


def add_weights(output, config):
    names = gguf.TensorNameMap(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    head = config["hidden_size"] // config["num_attention_heads"]
    # Within a head, the checkpoint rotates row i with row i + head/2; llama.cpp rotates neighbours.
    within_head = numpy.arange(head).reshape(2, -1).T.ravel()
    for name, tensor in deserialize(fetch("model.safetensors")):
        values = numpy.frombuffer(tensor["data"], ml_dtypes.bfloat16).reshape(tensor["shape"]).astype("float32")
        if ".q_proj." in name or ".k_proj." in name:
            values = values[(numpy.arange(0, len(values), head)[:, None] + within_head).ravel()]
        output.add_tensor(names.get_name(name, [".weight"]), values.astype("float16" if values.ndim > 1 else "float32"))


if __name__ == "__main__":
    output, config = gguf.GGUFWriter(sys.argv[1], "llama"), json.loads(fetch("config.json"))
    for setting, add in SETTINGS.items():
        add(output, config[setting])
    add_vocabulary(output, json.loads(fetch("tokenizer.json")))
    add_weights(output, config)
    for write in (
        output.write_header_to_file,
        output.write_kv_data_to_file,
        output.write_tensors_to_file,
        output.close,
    ):
        write()
