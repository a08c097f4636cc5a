use super::*;
use crate::Column;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

const PLAIN: Options = Options { attributes: None, inner_labels: true, record: None, class: None };

/// The tree as an s-expression, after its class.
fn read(format: Format, options: &Options, text: &str) -> Result<String, (usize, String)> {
    let (mut builder, mut trees) = (TreeBuilder::default(), Vec::new());
    let class = Parser::new(format, options).whole(text, &mut builder)?;
    builder.end_row();
    builder.finish(&mut trees);
    Ok(format!("{class} {}", Column::Trees(trees).symbol(0)).trim().to_owned())
}

const SAMPLES: [(Format, &str, &str); 10] = [
    (
        Format::Xml,
        "<?xml version='1.0'?>\n<!DOCTYPE a [<!ENTITY e 'x'>]><a k='1'>é &e;<m:b><c/></m:b><!-- > --><d/></a>",
        "(a (b (c)) (d))",
    ),
    (
        Format::Json,
        r#"{"a": [1.5, {"b": null}, []], "c d": "e\n", "f": {}}"#,
        r#"({} (a ([] :[] 1.5) ([] (b (null))) ([])) ("c d" ("e\n")) (f))"#,
    ),
    (Format::Sexpr, "(a (b c)\n  (d \") :w 2 (: :))", r#"(a :w 2 (b (c)) (d ("\"")) (":" (":")))"#),
    (Format::Sexpr, "-1\t|BT|\t(AA. (Gal.1b4 ($ -))(Fuc ($ -)))\t|ET| 1:0.5", "-1 (AA. (Gal.1b4) (Fuc))"),
    (Format::Sexpr, "( (S (NP x)))", "(_ (S (NP (x))))"),
    (Format::Inex, "10:1(31(65($)) 4($))", "10 (1 (31 (65)) (4))"),
    (
        Format::Newick,
        "[&R] ((c:0.5,'it''s')95:1[x],'A\\'ou (1)',)a;\nend;",
        r#"(a (_ :support 95 :length 1 (c :length 0.5) (it's)) ("A'ou (1)") (_))"#,
    ),
    (Format::Newick, "(a,(b,c))", "(_ (a) (_ (b) (c)))"),
    (
        Format::Iupac,
        "Man(a1-3)[Gal(6S)(b1-2)Man(a1-6)]Man(b1-4)Glc",
        r#"(Glc ("Man(b1-4)" ("Man(a1-3)") ("Man(a1-6)" ("Gal(6S)(b1-2)"))))"#,
    ),
    (Format::Iupac, "[Glc(a1-4)]Gal(b1-", r#"("Gal(b1-" ("Glc(a1-4)"))"#),
];

#[test]
fn each_format_is_recognised_and_read() {
    for (format, text, expected) in SAMPLES {
        assert_eq!((Format::of(text), read(format, &PLAIN, text).as_deref()), (Some(format), Ok(expected)), "{text}");
        assert_eq!(read(Format::Sexpr, &PLAIN, expected).as_deref(), Ok(expected));
    }
}

#[test]
fn a_class_is_taken_out_of_its_tree() {
    let options = Options { class: Some("k".into()), attributes: Some(true), inner_labels: false, record: None };
    for (format, text, expected) in [
        (Format::Xml, "<a k='x&amp;y' n='2' xmlns='u'><b k='z'/></a>", "x&y (a :n 2 (b (@k=z)))"),
        (Format::Json, r#"{"k": 3, "b": {"k": true}}"#, "3 ({} (b (k (true))))"),
        (Format::Sexpr, "(3 (2 It) (4 fine))", "3 (_ (_ (It)) (_ (fine)))"),
    ] {
        assert_eq!(read(format, &options, text).as_deref(), Ok(expected));
    }
}

#[test]
fn faults_have_their_place() {
    for (format, text, offset, part) in [
        (Format::Xml, "<a><b></a>", 6, "`</b>` is needed"),
        (Format::Xml, "<a><b>", 6, "ends inside `b`"),
        (Format::Xml, "<a k=1></a>", 0, "attribute"),
        (Format::Xml, "<a/>x", 4, "outside the root"),
        (Format::Json, "{\"a\": 1 \"b\": 2}", 8, "`,` is needed"),
        (Format::Json, "[1, 2,]", 6, "a value is needed"),
        (Format::Sexpr, "(a (b)", 6, "ends inside"),
        (Format::Sexpr, "(a))", 3, "must start"),
        (Format::Inex, "1:2(3($)", 8, "ends inside"),
        (Format::Newick, "((a,b);", 6, "not closed"),
        (Format::Newick, "(a:x,b);", 3, "length"),
        (Format::Iupac, "Gal(b1-4Glc(b1-2)Kdo", 3, "never closed"),
        (Format::Iupac, "Man(a1-6)]Man", 9, "closes no branch"),
    ] {
        let (found, message) = read(format, &PLAIN, text).unwrap_err();
        assert!(found == offset && message.contains(part), "{text}: {found}, {message}");
    }
}

/// Every prefix of a text that may go on is either the whole tree or a request for more.
#[test]
fn a_text_may_arrive_in_pieces() {
    for (format, text, expected) in SAMPLES {
        for cut in (0..text.len()).filter(|&cut| text.is_char_boundary(cut)) {
            let (mut parser, mut builder, mut trees) =
                (Parser::new(format, &PLAIN), TreeBuilder::default(), Vec::new());
            let (mut done, mut end) = (0, cut);
            loop {
                match parser.next(Text { rest: &text[done..end], ended: end == text.len() }, &mut builder) {
                    Ok(Found::Tree(..)) => break,
                    Ok(Found::Blank(length)) => done += length,
                    Ok(Found::Nothing) | Err(Fault::Truncated(_)) if end < text.len() => end = text.len(),
                    _ => panic!("{text} cut at {cut}"),
                }
            }
            builder.end_row();
            builder.finish(&mut trees);
            assert!(expected.ends_with(Column::Trees(trees).symbol(0).as_str()), "{text} cut at {cut}");
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn damaged_texts_give_a_tree_or_a_fault_within_them(edits in prop::collection::vec((0..200_usize, 0..3_usize, r#"[]()<>{}:;,'"\\$&/ é\n\[a1-]{0,3}"#), 1..5)) {
        for (format, text, _) in SAMPLES {
            let mut text = text.to_owned();
            for (place, length, new) in &edits {
                let start = text.floor_char_boundary(place % (text.len() + 1));
                text.replace_range(start..text.floor_char_boundary(start + length), new);
            }
            Format::of(&text);
            match read(format, &Options { attributes: Some(true), ..PLAIN }, &text) {
                Ok(tree) => prop_assert!(tree.ends_with(')'), "{text}"),
                Err((offset, _)) => prop_assert!(offset <= text.len(), "{text}"),
            }
        }
    }
}
