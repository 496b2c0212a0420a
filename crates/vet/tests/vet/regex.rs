use isoline_vet::RegexError::*;
use isoline_vet::{escape, regex};

#[test]
fn what_re2_reads_is_accepted_even_where_rust_would_refuse_it() {
    let patterns = r"
        /orders/[a-z0-9-]{40}/items  \Qa(*\E+  \Q[  \C*  a{  a{,3}  {a}  a{01}  a{1000000000}  }  ]
        \<\_\-\/\>  \0\12\377  \x41\x{00FF}  [а-я]€  []a]  [^]]  [a-]  [--a]  [a&&]  [a~~]  [[]
        [\d-a]  [[:^word:]]  [[:a]  \pL\PN\p{^Greek}\p{Any}\p{Cs}\pC  (?)  (?i-sU:a)  (?ii)a  a(?i)*
        (?P<n>a)(?<n>b)  (?<1_>a)  a*?  (a*)*  ^*  |  ()  (a{10}){100}  (a{1000})*  \pL{1,200}
        (?i)[^\x00-\xff]  (?:/[^/]+){0,100}";
    for pattern in patterns.split_whitespace() {
        assert_eq!(regex(pattern), Ok(()), "{pattern}");
    }
}

#[test]
fn what_re2_refuses_is_refused_with_the_offending_part() {
    for (pattern, error) in [
        ("", Empty),
        ("/(?!admin).*", Lookaround("(?!".into())),
        ("(?<=a)b", Lookaround("(?<=".into())),
        (r"(a)\1", Backreference(r"\1".into())),
        ("(?P=n)", Backreference("(?P=".into())),
        ("(?x)a", Group("(?x".into())),
        ("(?i-)", Group("(?i-)".into())),
        ("(?>a)", Group("(?>".into())),
        ("(?P<a.b>c)", GroupName("(?P<a.b>".into())),
        ("(?<>a)", GroupName("(?<>".into())),
        (r"\u00e9", Escape(r"\u".into())),
        (r"a\Z", Escape(r"\Z".into())),
        (r"a\E", Escape(r"\E".into())),
        (r"\é", Escape(r"\é".into())),
        (r"[\b]", Escape(r"\b".into())),
        (r"[a-\d]", Escape(r"\d".into())),
        (r"\x4", Escape(r"\x4".into())),
        (r"\x{110000}", Escape(r"\x{110000}".into())),
        (r"a\", Escape(r"\".into())),
        (r"\x{100}", WideEscape(r"\x{100}".into())),
        (r"[\400]", WideEscape(r"\400".into())),
        ("[a-é-z]", Bytewise),
        ("(a", Unmatched('(')),
        ("a)", Unmatched(')')),
        ("[]", Unmatched('[')),
        ("[a--b]", Range("a--".into())),
        (r"\p{greek}", ClassName(r"\p{greek}".into())),
        (r"\p{Letter}", ClassName(r"\p{Letter}".into())),
        ("[[:a]b:]", ClassName("[:a]b:]".into())),
        ("*.example", NothingToRepeat("*".into())),
        ("a|{2}", NothingToRepeat("{2}".into())),
        ("a++", DoubleRepeat("+".into())),
        ("a{2}{3}", DoubleRepeat("{3}".into())),
        ("a{1001}", RepeatCount("{1001}".into())),
        ("a{3,2}", RepeatCount("{3,2}".into())),
        ("(b|(a{10})*c){101,}", RepeatCount("{101,}".into())),
        (r"\pL{500}", TooLarge),
        (r"\p{Zl}{1000}\p{Han}{1000}".repeat(9).as_str(), TooLarge),
    ] {
        assert_eq!(regex(pattern), Err(error), "{pattern}");
    }
}

#[test]
fn a_short_pattern_that_re2_flattens_into_a_huge_program_is_refused() {
    let nest = |inner: &str, counts: &[&str]| {
        counts.iter().fold(inner.to_owned(), |inner, count| format!("(?:{inner}){count}"))
    };
    let counts = ["?", "*", "+?", "{0,3}", "*", "{0,3}", "{0,3}", "{0,3}", "{0,3}", "{2}", "?"];
    let tangle =
        format!(r"(?:(?:^)??\b{})+(?:a|(?:\b)*)", nest(&nest("$", &counts), &["*?", "{2}", "*?"]));
    assert_eq!(regex(&tangle.repeat(2)), Err(TooLarge));
}

#[test]
fn deep_and_long_patterns_get_an_answer() {
    assert_eq!(regex(&("(".repeat(50_000) + &")".repeat(50_000))), Ok(()));
    assert_eq!(regex(&"[:".repeat(50_000)), Err(Unmatched('[')));
    assert_eq!(regex(&"a".repeat(1 << 20)), Err(TooLarge));
    assert_eq!(regex(&r"(?i)[\0-😀]".repeat(10_000)), Err(TooLarge));
    let paths: Vec<_> = (0..5_000).map(|n| format!("/api/v1/item-{n}/[0-9]+")).collect();
    assert_eq!(regex(&paths.join("|")), Ok(()));
}

#[test]
fn an_escaped_text_is_a_literal_of_itself() {
    assert_eq!(escape("/a-b_c.d\n"), r"/a-b_c\.d\x0a");
    let text: String = ('\0'..='\u{ff}').collect();
    assert_eq!(regex(&escape(&text)), Ok(()));
    let literal = regex_syntax::hir::Hir::literal(text.as_bytes());
    assert_eq!(regex_syntax::parse(&escape(&text)).unwrap(), literal);
}
