//! The class names that RE2 knows, with their members from `regex-syntax`.

use std::sync::LazyLock;

use regex_syntax::hir::{Class, ClassUnicode, ClassUnicodeRange, HirKind};

/// General categories and the scripts of Unicode 15.0. RE2 takes no alias and no other spelling.
const PROPERTIES: &str = "\
    Any Cc Cf Co L Ll Lm Lo Lt Lu M Mc Me Mn N Nd Nl No P Pc Pd Pe Pf Pi Po Ps S Sc Sk Sm So Z Zl \
    Zp Zs Adlam Ahom Anatolian_Hieroglyphs Arabic Armenian Avestan Balinese Bamum Bassa_Vah Batak \
    Bengali Bhaiksuki Bopomofo Brahmi Braille Buginese Buhid Canadian_Aboriginal Carian \
    Caucasian_Albanian Chakma Cham Cherokee Chorasmian Common Coptic Cuneiform Cypriot \
    Cypro_Minoan Cyrillic Deseret Devanagari Dives_Akuru Dogra Duployan Egyptian_Hieroglyphs \
    Elbasan Elymaic Ethiopic Georgian Glagolitic Gothic Grantha Greek Gujarati Gunjala_Gondi \
    Gurmukhi Han Hangul Hanifi_Rohingya Hanunoo Hatran Hebrew Hiragana Imperial_Aramaic Inherited \
    Inscriptional_Pahlavi Inscriptional_Parthian Javanese Kaithi Kannada Katakana Kawi Kayah_Li \
    Kharoshthi Khitan_Small_Script Khmer Khojki Khudawadi Lao Latin Lepcha Limbu Linear_A Linear_B \
    Lisu Lycian Lydian Mahajani Makasar Malayalam Mandaic Manichaean Marchen Masaram_Gondi \
    Medefaidrin Meetei_Mayek Mende_Kikakui Meroitic_Cursive Meroitic_Hieroglyphs Miao Modi \
    Mongolian Mro Multani Myanmar Nabataean Nag_Mundari Nandinagari New_Tai_Lue Newa Nko Nushu \
    Nyiakeng_Puachue_Hmong Ogham Ol_Chiki Old_Hungarian Old_Italic Old_North_Arabian Old_Permic \
    Old_Persian Old_Sogdian Old_South_Arabian Old_Turkic Old_Uyghur Oriya Osage Osmanya \
    Pahawh_Hmong Palmyrene Pau_Cin_Hau Phags_Pa Phoenician Psalter_Pahlavi Rejang Runic Samaritan \
    Saurashtra Sharada Shavian Siddham SignWriting Sinhala Sogdian Sora_Sompeng Soyombo Sundanese \
    Syloti_Nagri Syriac Tagalog Tagbanwa Tai_Le Tai_Tham Tai_Viet Takri Tamil Tangsa Tangut Telugu \
    Thaana Thai Tibetan Tifinagh Tirhuta Toto Ugaritic Vai Vithkuqi Wancho Warang_Citi Yezidi Yi \
    Zanabazar_Square";

/// The members of `\p{name}`.
pub(super) fn property(name: &str) -> Option<ClassUnicode> {
    static CLASSES: LazyLock<Vec<(&str, ClassUnicode)>> = LazyLock::new(|| {
        let named = PROPERTIES.split(' ').map(|name| (name, format!(r"\p{{{name}}}")));
        // RE2's `C` leaves out unassigned code points. Two neighbours stand in for the surrogates.
        let special = [("C", r"[\p{Cc}\p{Cf}\p{Co}\x{d7ff}]"), ("Cs", r"[\x{d7fe}\x{e001}]")];
        let all = named.chain(special.map(|(name, pattern)| (name, pattern.to_owned())));
        all.map(|(name, pattern)| (name, members(&pattern))).collect()
    });
    CLASSES.iter().find(|(known, _)| *known == name).map(|(_, class)| class.clone())
}

/// The members of `[:name:]`.
pub(super) fn posix(name: &str) -> Option<ClassUnicode> {
    Some(ascii(match name {
        "alnum" => &["09", "AZ", "az"],
        "alpha" => &["AZ", "az"],
        "ascii" => &["\0\x7f"],
        "blank" => &["\t\t", "  "],
        "cntrl" => &["\0\x1f", "\x7f\x7f"],
        "digit" => &["09"],
        "graph" => &["!~"],
        "lower" => &["az"],
        "print" => &[" ~"],
        "punct" => &["!/", ":@", "[`", "{~"],
        "space" => &["\t\r", "  "],
        "upper" => &["AZ"],
        "word" => &["09", "AZ", "__", "az"],
        "xdigit" => &["09", "AF", "af"],
        _ => return None,
    }))
}

/// A class from ranges, each written as its first and its last character.
pub(super) fn ascii(ranges: &[&str]) -> ClassUnicode {
    let ends = ranges.iter().map(|range| range.as_bytes());
    ClassUnicode::new(ends.map(|ends| ClassUnicodeRange::new(ends[0].into(), ends[1].into())))
}

/// Pairs of a character in `range` and another case of it. `ClassUnicode::case_fold_simple` would
/// visit every code point of the range.
pub(super) fn other_cases(range: &ClassUnicodeRange) -> &'static [(char, char)] {
    static PAIRS: LazyLock<Vec<(char, char)>> = LazyLock::new(|| {
        let mut pairs = Vec::new();
        for c in members(r"\p{Changes_When_Casemapped}").iter().flat_map(|r| r.start()..=r.end()) {
            let mut cases = ClassUnicode::new([ClassUnicodeRange::new(c, c)]);
            cases.case_fold_simple();
            let others = cases.iter().flat_map(|r| r.start()..=r.end()).filter(|&other| other != c);
            pairs.extend(others.map(|other| (c, other)));
        }
        pairs
    });
    let from = PAIRS.partition_point(|pair| pair.0 < range.start());
    &PAIRS[from..PAIRS.partition_point(|pair| pair.0 <= range.end())]
}

fn members(pattern: &str) -> ClassUnicode {
    match regex_syntax::parse(pattern).map(|hir| hir.into_kind()) {
        Ok(HirKind::Class(Class::Unicode(class))) => class,
        // A class of one character comes back as a literal.
        Ok(HirKind::Literal(literal)) => ClassUnicode::new(
            String::from_utf8_lossy(&literal.0).chars().map(|c| ClassUnicodeRange::new(c, c)),
        ),
        _ => ClassUnicode::empty(),
    }
}
