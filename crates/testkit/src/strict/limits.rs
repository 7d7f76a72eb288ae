//! The limits that a test sets, in each vendor's words.
//!
//! Sources: errors quoted by users, as in https://github.com/zeeyado/koassistant.koplugin/issues/106
//! (Groq), https://github.com/vanna-ai/vanna-flask/issues/11 (OpenAI) and
//! https://github.com/Gitlawb/openclaude/issues/1125 (OpenRouter).

use super::{Asked, Fault, Protocol, Vendor, Verdict};
use crate::strict::prompt;
use crate::strict::settings::Settings;

pub(super) fn check(asked: &Asked, settings: &Settings) -> Verdict {
    let (model, (_, cap)) = (&asked.model, asked.cap());
    if let Some(most) = settings.affordable.filter(|most| cap > *most) {
        let words = format!(
            "This request requires more credits, or fewer max_tokens. You requested up to {cap} \
             tokens, but can only afford {most}. To increase, visit \
             https://openrouter.ai/settings/credits and add more credits"
        );
        return Err(Fault::new(words).status(402));
    }
    if settings.window.or(settings.tokens_a_minute).is_none() {
        return Ok(());
    }
    let input = prompt::count(asked.protocol, &asked.body);
    if let Some(limit) = settings.tokens_a_minute.filter(|limit| input + cap > *limit) {
        let figures = format!("tokens per minute (TPM): Limit {limit}, Requested {}", input + cap);
        let fault = match asked.vendor {
            Vendor::Groq => Fault::new(format!(
                "Request too large for model `{model}` in organization `org_0` service tier \
                 `on_demand` on {figures}, please reduce your message size and try again."
            ))
            .status(413),
            _ => Fault::new(format!(
                "Request too large for {model} in organization org-0 on {figures}. The input or \
                 output tokens must be reduced in order to run successfully."
            ))
            .status(429),
        };
        return Err(fault.code("rate_limit_exceeded"));
    }
    settings.window.map_or(Ok(()), |window| fits(asked, input, window))
}

pub(super) fn llama_overflow(input: u64, window: u64) -> String {
    format!(
        "request ({input} tokens) exceeds the available context size ({window} tokens), try \
         increasing it"
    )
}

fn fits(asked: &Asked, input: u64, window: u64) -> Verdict {
    let (name, cap) = asked.cap();
    need!(
        asked.vendor != Vendor::Vllm || cap <= window,
        "{name}={cap} cannot be greater than max_model_len=max_total_tokens={window}. Please \
         request fewer output tokens."
    );
    let counts_cap = match asked.vendor {
        Vendor::Vllm | Vendor::OpenRouter | Vendor::DeepSeek => true,
        vendor => vendor.is_openai() && asked.protocol == Protocol::Chat,
    };
    let total = if counts_cap { input + cap } else { input };
    if total <= window {
        return Ok(());
    }
    let words = match (asked.protocol, asked.vendor) {
        (_, Vendor::LlamaCpp) => {
            let fault = Fault::new(llama_overflow(input, window)).code("exceed_context_size_error");
            return Err(fault.detail("n_prompt_tokens", input).detail("n_ctx", window));
        }
        (Protocol::Messages, _) => format!("prompt is too long: {input} tokens > {window} maximum"),
        (Protocol::Gemini, _) => format!(
            "The input token count ({input}) exceeds the maximum number of tokens allowed ({window})."
        ),
        (_, Vendor::Xai) => format!(
            "This model's maximum prompt length is {window} but the request contains {input} tokens."
        ),
        (_, Vendor::Groq) => "Please reduce the length of the messages or completion.".into(),
        (_, Vendor::Mistral) => format!(
            "Prompt contains {input} tokens and 0 draft tokens, too large for model with {window} \
             maximum context length"
        ),
        (_, Vendor::LmStudio) => format!(
            "The number of tokens to keep from the initial prompt is greater than the context \
             length (n_keep: {input}>= n_ctx: {window}). Try to load the model with a larger \
             context length, or provide a shorter input."
        ),
        (Protocol::Responses, _) => "Your input exceeds the context window of this model. Please \
                                     adjust your input and try again."
            .into(),
        _ => format!(
            "This model's maximum context length is {window} tokens. However, you requested \
             {total} tokens ({input} in the messages, {} in the completion). Please reduce the \
             length of the messages or completion.",
            total - input
        ),
    };
    Err(Fault::new(words).code("context_length_exceeded"))
}
