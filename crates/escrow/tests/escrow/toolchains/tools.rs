//! A tiny project for each toolchain. Its program prints a word from each of two source files.

pub(super) struct Tool {
    /// The first file is the turn's to edit and the second the user's. `WORD` marks their words.
    pub(super) files: &'static [(&'static str, &'static str)],
    /// What the build writes.
    pub(super) products: &'static [&'static str],
    /// Builds what is out of date, and runs the program.
    pub(super) build: &'static str,
    /// What the build prints when it has work to do, if it can tell.
    pub(super) at_work: Option<&'static str>,
}

const C: [(&str, &str); 2] = [
    (
        "main.c",
        "#include <stdio.h>\n#include \"other.h\"\nint main(void) { puts(\"=> WORD \" OTHER); }\n",
    ),
    ("other.h", "#define OTHER \"WORD\"\n"),
];

pub(super) const MAKE: Tool = Tool {
    files: &[
        C[0],
        C[1],
        ("Makefile", "app: main.o\n\tgcc -o $@ $<\nmain.o: main.c other.h\n\tgcc -c $<\n"),
    ],
    products: &["app", "main.o"],
    build: "make && ./app",
    at_work: Some("gcc"),
};

/// A tainted turn's objects are set aside only in a build folder.
pub(super) const MAKE_IN_A_FOLDER: Tool = Tool {
    files: &[
        C[0],
        C[1],
        (
            "Makefile",
            "build/app: build/main.o\n\tgcc -o $@ $<\n\
             build/main.o: main.c other.h\n\tmkdir -p build && gcc -c -o $@ $<\n",
        ),
    ],
    products: &["build"],
    build: "make && build/app",
    at_work: Some("gcc"),
};

/// Nothing but their times tells these products from sources.
pub(super) const MAKE_OF_TEXT: Tool = Tool {
    files: &[
        ("main.in", "=> WORD\n"),
        ("other.in", "WORD\n"),
        (
            "Makefile",
            "page: main.txt other.in\n\tpaste -d' ' $^ > $@\nmain.txt: main.in\n\tcp $< $@\n",
        ),
    ],
    products: &["page", "main.txt"],
    build: "make && cat page",
    at_work: Some("paste"),
};

pub(super) const CARGO: Tool = Tool {
    files: &[
        ("src/main.rs", "mod other;\nfn main() { println!(\"=> WORD {}\", other::OTHER) }\n"),
        ("src/other.rs", "pub const OTHER: &str = \"WORD\";\n"),
        ("Cargo.toml", "[package]\nname = 'app'\nedition = '2021'\n[profile.dev]\ndebug = 0\n"),
    ],
    products: &["target", "Cargo.lock"],
    build: "cargo run --offline",
    at_work: Some("Compiling"),
};

/// The record of what is up to date lies outside the build folder.
pub(super) const TSC: Tool = Tool {
    files: &[
        (
            "src/main.ts",
            "import { other } from './other.js'\ndeclare const console: { log(text: string): void }\n\
             console.log('=> WORD ' + other)\n",
        ),
        ("src/other.ts", "export const other: string = 'WORD'\n"),
        ("package.json", r#"{"type": "module"}"#),
        (
            "tsconfig.json",
            r#"{"compilerOptions": {"rootDir": "src", "outDir": "dist", "module": "nodenext",
                "lib": ["es5"], "types": [], "skipLibCheck": true}}"#,
        ),
    ],
    products: &["dist", "tsconfig.tsbuildinfo"],
    build: "tsc --incremental --listEmittedFiles && node dist/main.js",
    at_work: Some("TSFILE"),
};

/// Each build deletes the last one's bundle, whose name has a hash in it.
pub(super) const VITE: Tool = Tool {
    files: &[
        ("src/main.js", "import { other } from './other.js'\nconsole.log('=> WORD ' + other)\n"),
        ("src/other.js", "export const other = 'WORD'\n"),
        ("index.html", r#"<script type="module" src="/src/main.js"></script>"#),
        ("package.json", r#"{"type": "module"}"#),
        ("vite.config.js", "export default { build: { modulePreload: false } }\n"),
    ],
    products: &["dist", "node_modules"],
    build: "vite build && node dist/assets/*.js",
    at_work: None,
};

pub(super) const PYTEST: Tool = Tool {
    files: &[
        ("test_main.py", "from other import OTHER\ndef test_it():\n    print('=> WORD', OTHER)\n"),
        ("other.py", "OTHER = 'WORD'\n"),
    ],
    products: &["__pycache__", ".pytest_cache"],
    build: "pytest -qs",
    at_work: None,
};
