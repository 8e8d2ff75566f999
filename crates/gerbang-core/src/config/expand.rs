//! Expands `${NAME}` and `${NAME:-default}` in a config's strings. `$${` is a literal `${`.

use toml::Spanned;
use toml::de::DeValue;

use super::error::Located;

pub(super) type Environment<'a> = &'a dyn Fn(&str) -> Option<String>;

/// Expansion happens after parsing, so a variable's value can never add a key or a table.
pub(super) fn expand_all(value: &mut Spanned<DeValue<'_>>, environment: Environment<'_>) -> Result<(), Located> {
    let span = value.span();
    match value.get_mut() {
        DeValue::String(text) if text.contains("${") => {
            *text = expand(text, environment).map_err(|message| Located::at(span, message))?.into();
            Ok(())
        }
        DeValue::Array(items) => items.iter_mut().try_for_each(|item| expand_all(item, environment)),
        DeValue::Table(table) => table.iter_mut().try_for_each(|(_, item)| expand_all(item, environment)),
        _ => Ok(()),
    }
}

fn expand(mut text: &str, environment: Environment<'_>) -> Result<String, String> {
    let mut expanded = String::new();
    while let Some((before, rest)) = text.split_once("${") {
        expanded.push_str(before);
        if before.ends_with('$') {
            expanded.push('{');
            text = rest;
            continue;
        }
        let (inside, after) = rest.split_once('}').ok_or("`${` has no closing `}`. Write `$${` for a literal `${`")?;
        let (name, default) = inside.split_once(":-").map_or((inside, None), |(name, default)| (name, Some(default)));
        if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
            return Err(format!("`{name}` is not a variable's name. Write `${{NAME}}`, or `$${{` for a literal `${{`"));
        }
        if default.is_some_and(|default| default.contains("${")) {
            return Err(format!("the default of `{name}` holds another variable, and variables do not nest"));
        }
        match (environment(name), default) {
            (Some(value), Some(default)) if value.is_empty() => expanded.push_str(default),
            (Some(value), _) => expanded.push_str(&value),
            (None, Some(default)) => expanded.push_str(default),
            (None, None) => {
                return Err(format!("the variable {name} is not set. Set it, or write `${{{name}:-default}}`"));
            }
        }
        text = after;
    }
    Ok(expanded + text)
}
