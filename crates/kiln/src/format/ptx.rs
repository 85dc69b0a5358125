//! Reads the kernels and variables that PTX declares.

use kiln_source::lex;

use super::symbols::{KernelSymbol, Symbols, VariableSymbol, sized_param};

pub(crate) fn read(ptx: &str) -> Symbols {
    let mut symbols = Symbols::default();
    let mut tokens = lex::tokens(ptx).map(|token| token.text).peekable();
    let mut depth = 0usize;
    while let Some(token) = tokens.next() {
        match token {
            "{" => depth += 1,
            "}" => depth = depth.saturating_sub(1),
            "." if depth == 0 => {
                let directive = tokens.next().unwrap_or_default();
                if directive == "target" {
                    symbols.target = tokens
                        .next()
                        .and_then(|name| name.strip_prefix("sm_"))
                        .map(str::to_owned);
                } else if matches!(directive, "entry" | "global" | "const") {
                    let rest = std::iter::from_fn(|| {
                        tokens.next_if(|next| !matches!(*next, "{" | ";" | "="))
                    });
                    let rest: Vec<_> = rest.collect();
                    if directive != "entry" {
                        let name = rest
                            .split(|token| *token == "[")
                            .next()
                            .and_then(<[_]>::last);
                        symbols.variables.extend(name.map(|&symbol| VariableSymbol {
                            symbol: symbol.to_owned(),
                            in_constant_memory: directive == "const",
                        }));
                    } else if tokens.peek() != Some(&";") || rest.last() == Some(&"\"nounroll\"") {
                        symbols.kernels.extend(read_entry(&rest));
                    }
                }
            }
            _ => {}
        }
    }
    symbols
}

/// Reads `name(.param .u64 a, .param .align 4 .b8 b[12]) .maxntid 256, 1, 1`.
fn read_entry(tokens: &[&str]) -> Option<KernelSymbol> {
    let (symbol, rest) = tokens.split_first()?;
    let (list, after) = rest.split_at(rest.iter().position(|token| *token == ")").unwrap_or(0));
    let after_word = |tokens: &[&str], word: &str| {
        tokens.windows(2).find(|pair| pair[0] == word)?[1]
            .parse::<usize>()
            .ok()
    };
    let read_param = |tokens: &[&str]| {
        let bits = |token: &&str| {
            token
                .strip_prefix(['b', 'u', 's', 'f'])?
                .parse::<usize>()
                .ok()
        };
        let width = tokens.iter().find_map(bits).map_or(8, |bits| bits / 8);
        let size = width.checked_mul(after_word(tokens, "[").unwrap_or(1))?;
        // After `.ptr`, the alignment is that of the target.
        let own = tokens.split(|token| *token == "ptr").next()?;
        Some(sized_param(size, after_word(own, "align").unwrap_or(width)))
    };
    let params = list
        .split(|token| *token == ",")
        .filter(|param| param.contains(&"param"));
    let bound = after
        .iter()
        .position(|token| matches!(*token, "maxntid" | "reqntid"))
        .map(|at| {
            let extents = after[at + 1..]
                .iter()
                .step_by(2)
                .map_while(|extent| extent.parse::<u32>().ok());
            extents.fold(1, u32::saturating_mul)
        });
    let params = params.map(read_param).collect::<Option<_>>()?;
    Some(KernelSymbol {
        symbol: (*symbol).to_owned(),
        params,
        max_block_threads: bound,
    })
}
