//! Loads a Llama-shaped .safetensors file, with the config.json beside it.

use std::path::Path;

use half::{bf16, f16};
use kiln::bytemuck::pod_read_unaligned;
use kiln::{Error, Result, Stream};
use safetensors::{Dtype, SafeTensors};
use serde_json::Value;

use crate::model::{Mode, Model, Shape};

pub fn load(stream: &Stream, path: &Path, mode: Mode) -> Result<Model> {
    let config_path = path.with_file_name("config.json");
    let in_file = |path: &Path, error: &dyn std::fmt::Display| {
        Error::other(format!("{}: {error}", path.display()))
    };
    let text = std::fs::read(&config_path).map_err(|e| in_file(&config_path, &e))?;
    let config = serde_json::from_str(&encoding_rs::UTF_8.decode(&text).0)
        .map_err(|e| in_file(&config_path, &e))?;
    let shape = shape(&config).map_err(|e| in_file(&config_path, &e))?;
    let bytes = std::fs::read(path).map_err(|e| in_file(path, &e))?;
    let file = SafeTensors::deserialize(&bytes).map_err(|e| in_file(path, &e))?;
    if let Some(bias) = file.names().iter().find(|name| name.ends_with(".bias")) {
        return Err(in_file(
            path,
            &format!("it has `{bias}`, and this decoder adds no biases"),
        ));
    }

    let is_tied = file.tensor("lm_head.weight").is_err();
    Model::new(stream, shape, mode, is_tied, |_, name, size| {
        let tensor = file.tensor(name).map_err(|e| in_file(path, &e))?;
        let found = tensor.shape();
        if found != size && (size[0] != 1 || found != &size[1..]) {
            return Err(in_file(
                path,
                &format!("`{name}` is {found:?}, but config.json makes it {size:?}"),
            ));
        }
        let convert: fn(&[u8]) -> bf16 = match tensor.dtype() {
            Dtype::BF16 => pod_read_unaligned,
            Dtype::F16 => |bytes| bf16::from_f32(pod_read_unaligned::<f16>(bytes).into()),
            Dtype::F32 => |bytes| bf16::from_f32(pod_read_unaligned(bytes)),
            other => {
                return Err(in_file(
                    path,
                    &format!("`{name}` is {other}, not bf16, f16 or f32"),
                ));
            }
        };
        let values = tensor.data().chunks(tensor.dtype().bitsize() / 8);
        stream.upload(&values.map(convert).collect::<Vec<_>>())
    })
}

fn shape(config: &Value) -> Result<Shape, String> {
    let size = |key: &str| {
        let value = config[key]
            .as_u64()
            .filter(|value| (1..1 << 24).contains(value));
        value
            .map(|value| value as usize)
            .ok_or(format!("`{key}` must be a whole number from 1 to 2²⁴"))
    };
    // Only a key that is absent or null has a default. One that cannot be read is an error.
    let size_or = |key: &str, default| match config[key] {
        Value::Null => Ok(default),
        _ => size(key),
    };
    let float_or = |table: &Value, key: &str, default| match &table[key] {
        Value::Null => Ok(default),
        value => (value.as_f64().map(|value| value as f32))
            .filter(|value| value.is_finite() && *value > 0.0)
            .ok_or(format!("`{key}` must be a number above 0, not {value}")),
    };
    // Newer versions of transformers keep RoPE's settings in a table of their own.
    let rope = (config
        .get("rope_parameters")
        .filter(|table| !table.is_null()))
    .unwrap_or(config);
    if !config["rope_scaling"].is_null()
        || rope.get("rope_type").is_some_and(|kind| kind != "default")
    {
        return Err("it scales RoPE, and this decoder has only the plain kind".into());
    }
    if let Some(other) = config["hidden_act"]
        .as_str()
        .filter(|&name| name != "silu" && name != "swish")
    {
        return Err(format!(
            "its `hidden_act` is `{other}`, and this decoder has only `silu`"
        ));
    }
    let (width, heads) = (size("hidden_size")?, size("num_attention_heads")?);
    Ok(Shape {
        layers: size("num_hidden_layers")?,
        width,
        head: size_or("head_dim", width / heads)?,
        heads,
        kv_heads: size_or("num_key_value_heads", heads)?,
        hidden: size("intermediate_size")?,
        vocabulary: size("vocab_size")?,
        theta: float_or(rope, "rope_theta", 10_000.0)?,
        epsilon: float_or(config, "rms_norm_eps", 1e-6)?,
    })
}
