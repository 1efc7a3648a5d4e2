//! Any text, so that dbt reads it back as it is.

/// No tag or comment can open in it. Jinja would also turn a bare carriage return into a line feed.
pub fn jinja(text: &str) -> String {
    let (mut escaped, mut rest) = (String::new(), text.chars().peekable());
    while let Some(character) = rest.next() {
        match (character, rest.peek()) {
            ('{', None | Some('{' | '%' | '#' | '\r')) => escaped += "{{ '{' }}",
            ('\r', _) => escaped += "{{ '\\r' }}",
            _ => escaped.push(character),
        }
    }
    escaped
}

/// A scalar on one line. dbt puts each through Jinja.
pub fn yaml(text: &str) -> String {
    let escape = |character: char| match character {
        '"' | '\\' => format!("\\{character}"),
        '\n' => "\\n".to_owned(),
        // YAML takes these for line ends, or refuses them.
        '\0'..='\x1f' | '\x7f'..='\u{9f}' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}' => {
            format!("\\u{:04x}", u32::from(character))
        }
        _ => character.to_string(),
    };
    format!("\"{}\"", jinja(text).chars().map(escape).collect::<String>())
}

/// A block of Markdown. It is indented, as code could close a fence.
pub fn code_block(code: &str) -> String {
    code.trim().split(['\n', '\r']).map(|line| format!("    {line}")).collect::<Vec<_>>().join("\n")
}
