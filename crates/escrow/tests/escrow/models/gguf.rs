//! Writes a model file whose next token depends only on the last one, so that real servers follow a script.
//!
//! The format is https://github.com/ggml-org/ggml/blob/master/docs/gguf.md. Every byte of a prompt is one token.

const WIDTH: usize = 64;
const ALIGNMENT: usize = 32;
const END: usize = 2;

/// `rules` pairs a marker with what the model says after it. It ends its response after anything else.
pub(super) fn scripted_model(window: u32, template: &str, rules: &[(&str, &str)]) -> Vec<u8> {
    let (normal, unknown, control, user_defined, byte) = (1, 2, 3, 4, 6);
    let mut tokens =
        vec![("<unk>".to_owned(), unknown), ("<s>".into(), control), ("</s>".into(), control)];
    tokens.extend((0..=255).map(|value| (format!("<0x{value:02X}>"), byte)));
    tokens.push(("\u{2581}".into(), normal));
    let first_rule = tokens.len();
    for (marker, answer) in rules {
        tokens
            .extend([((*marker).into(), user_defined), (answer.replace(' ', "\u{2581}"), normal)]);
    }
    // Each marker lights a dimension of its own, and its answer reads that dimension. The layer between adds nothing.
    let (mut input, mut output) =
        (vec![0.0; tokens.len() * WIDTH], vec![0.0; tokens.len() * WIDTH]);
    output[END * WIDTH] = 10.0;
    for token in 0..tokens.len() {
        let rule = token.checked_sub(first_rule).filter(|at| at % 2 == 0).map(|at| at / 2 + 1);
        input[token * WIDTH + rule.unwrap_or(0)] = 1.0;
        if let Some(dimension) = rule {
            output[(token + 1) * WIDTH + dimension] = 10.0;
        }
    }
    let mut tensors = vec![
        ("token_embd".to_owned(), input),
        ("output".into(), output),
        ("output_norm".into(), vec![1.0; WIDTH]),
    ];
    tensors
        .extend(["attn_norm", "ffn_norm"].map(|name| (format!("blk.0.{name}"), vec![1.0; WIDTH])));
    let matrices = ["attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down"];
    tensors.extend(matrices.map(|name| (format!("blk.0.{name}"), vec![0.0; WIDTH * WIDTH])));

    let number = |value: usize| typed(4, u32::try_from(value).unwrap().to_le_bytes());
    let settings = [
        ("general.architecture", typed(8, string("llama"))),
        ("llama.context_length", number(window as usize)),
        ("llama.embedding_length", number(WIDTH)),
        ("llama.feed_forward_length", number(WIDTH)),
        ("llama.block_count", number(1)),
        ("llama.attention.head_count", number(1)),
        ("llama.attention.head_count_kv", number(1)),
        ("llama.attention.layer_norm_rms_epsilon", typed(6, 1e-5_f32.to_le_bytes())),
        ("tokenizer.ggml.model", typed(8, string("llama"))),
        ("tokenizer.ggml.tokens", array(8, tokens.iter().map(|(text, _)| string(text)))),
        ("tokenizer.ggml.scores", array(6, tokens.iter().map(|_| 0_f32.to_le_bytes().to_vec()))),
        (
            "tokenizer.ggml.token_type",
            array(5, tokens.iter().map(|(_, kind)| i32::to_le_bytes(*kind).to_vec())),
        ),
        ("tokenizer.ggml.bos_token_id", number(1)),
        ("tokenizer.ggml.eos_token_id", number(END)),
        ("tokenizer.chat_template", typed(8, string(template))),
    ];

    let mut file =
        [&b"GGUF"[..], &3_u32.to_le_bytes(), &length(tensors.len()), &length(settings.len())]
            .concat();
    file.extend(settings.into_iter().flat_map(|(name, value)| [string(name), value].concat()));
    let mut data = Vec::new();
    for (name, values) in tensors {
        let shape =
            if values.len() == WIDTH { vec![WIDTH] } else { vec![WIDTH, values.len() / WIDTH] };
        file.extend(string(&format!("{name}.weight")));
        file.extend(typed(shape.len() as u32, shape.into_iter().flat_map(length)));
        // Type 0 is a 32-bit float.
        file.extend(typed(0, length(data.len())));
        data.extend(values.into_iter().flat_map(f32::to_le_bytes));
    }
    file.resize(file.len().next_multiple_of(ALIGNMENT), 0);
    [file, data].concat()
}

fn length(value: usize) -> [u8; 8] {
    (value as u64).to_le_bytes()
}

fn string(text: &str) -> Vec<u8> {
    [&length(text.len()), text.as_bytes()].concat()
}

fn typed(kind: u32, value: impl IntoIterator<Item = u8>) -> Vec<u8> {
    kind.to_le_bytes().into_iter().chain(value).collect()
}

fn array(kind: u32, items: impl ExactSizeIterator<Item = Vec<u8>>) -> Vec<u8> {
    typed(9, typed(kind, length(items.len()).into_iter().chain(items.flatten())))
}
