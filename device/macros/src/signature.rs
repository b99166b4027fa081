//! NumPy's gufunc signatures, such as `(m?,n),(n,3)->(m?,3)`.

/// The limits of the argument block, which `ndcuda_device::gufunc::params` defines.
const MAX_OPERANDS: usize = 16;
const MAX_DIMS: usize = 16;
const MAX_CORE_AXES: usize = 4;

#[derive(Debug, PartialEq)]
pub struct Signature {
    pub dims: Vec<Dim>,
    /// For each input, then each output, indices into `dims`.
    pub cores: Vec<Vec<usize>>,
    pub inputs: usize,
}

#[derive(Debug, PartialEq)]
pub struct Dim {
    pub name: String,
    pub fixed: Option<usize>,
    pub optional: bool,
}

impl Signature {
    /// The error is a message that quotes the text from the guilty token on.
    pub fn parse(text: &str) -> Result<Self, String> {
        let mut parser = Parser { rest: text.trim_start(), dims: Vec::new() };
        let mut cores = parser.list(Parser::core)?;
        let inputs = cores.len();
        parser.expect("->")?;
        cores.extend(parser.list(Parser::core)?);
        if !parser.rest.is_empty() {
            return Err(parser.expected("`,` or the end"));
        }
        let widest = cores.iter().map(Vec::len).max().unwrap_or(0);
        for (count, limit, what) in [
            (cores.len(), MAX_OPERANDS, "operands"),
            (parser.dims.len(), MAX_DIMS, "distinct dimensions"),
            (widest, MAX_CORE_AXES, "dimensions in one operand"),
        ] {
            if count > limit {
                return Err(format!("this signature has {count} {what}, and the limit is {limit}"));
            }
        }
        Ok(Self { dims: parser.dims, cores, inputs })
    }

    /// One operand as it is written, such as `(m?,n)`.
    pub fn core_text(&self, operand: usize) -> String {
        let dim = |&dim: &usize| {
            format!("{}{}", self.dims[dim].name, if self.dims[dim].optional { "?" } else { "" })
        };
        format!("({})", self.cores[operand].iter().map(dim).collect::<Vec<_>>().join(","))
    }

    /// The whole signature, without white space.
    pub fn text(&self) -> String {
        let cores: Vec<_> = (0..self.cores.len()).map(|operand| self.core_text(operand)).collect();
        format!("{}->{}", cores[..self.inputs].join(","), cores[self.inputs..].join(","))
    }
}

struct Parser<'a> {
    rest: &'a str,
    dims: Vec<Dim>,
}

impl Parser<'_> {
    fn eat(&mut self, token: &str) -> bool {
        self.rest.strip_prefix(token).inspect(|rest| self.rest = rest.trim_start()).is_some()
    }

    fn expect(&mut self, token: &str) -> Result<(), String> {
        if self.eat(token) { Ok(()) } else { Err(self.expected(&format!("`{token}`"))) }
    }

    fn expected(&self, what: &str) -> String {
        match self.rest {
            "" => format!("expected {what} at the end of the signature"),
            rest => format!("expected {what} at `{rest}`"),
        }
    }

    fn list<T>(&mut self, item: fn(&mut Self) -> Result<T, String>) -> Result<Vec<T>, String> {
        let mut items = vec![item(self)?];
        while self.eat(",") {
            items.push(item(self)?);
        }
        Ok(items)
    }

    fn core(&mut self) -> Result<Vec<usize>, String> {
        self.expect("(")?;
        if self.eat(")") {
            return Ok(Vec::new());
        }
        let dims = self.list(Self::dim)?;
        self.expect(")")?;
        Ok(dims)
    }

    fn dim(&mut self) -> Result<usize, String> {
        let word = self.rest.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').next().unwrap_or("");
        let fixed = word.parse::<u32>().ok().filter(|&extent| extent > 0).map(|extent| extent as usize);
        if fixed.is_none() && !word.starts_with(|c: char| !c.is_ascii_digit()) {
            return Err(self.expected("a name or a positive integer"));
        }
        self.eat(word);
        let name = fixed.map_or_else(|| word.to_owned(), |extent| extent.to_string());
        let dim = Dim { name, fixed, optional: self.eat("?") };
        match self.dims.iter().position(|known| known.name == dim.name) {
            Some(index) if self.dims[index] == dim => Ok(index),
            Some(_) => Err(format!("`{word}` must have a `?` everywhere or nowhere")),
            None => {
                self.dims.push(dim);
                Ok(self.dims.len() - 1)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Signature;

    #[test]
    fn reads_numpys_forms() {
        let signature = Signature::parse(" ( m? , n ),(n,3) -> (m?,3), ()").unwrap();
        assert_eq!(signature.text(), "(m?,n),(n,3)->(m?,3),()");
        assert_eq!(signature.cores, [vec![0, 1], vec![1, 2], vec![0, 2], vec![]]);
        assert_eq!((signature.inputs, signature.dims[2].fixed), (2, Some(3)));
    }

    #[test]
    fn quotes_the_guilty_token() {
        for (text, message) in [
            ("", "expected `(` at the end of the signature"),
            ("(n)", "expected `->` at the end of the signature"),
            ("(n)->", "expected `(` at the end of the signature"),
            ("(n)- >()", "expected `->` at `- >()`"),
            ("(n m)->()", "expected `)` at `m)->()`"),
            ("(n,)->()", "expected a name or a positive integer at `)->()`"),
            ("(0)->()", "expected a name or a positive integer at `0)->()`"),
            ("(3n)->()", "expected a name or a positive integer at `3n)->()`"),
            ("(n)->()()", "expected `,` or the end at `()`"),
            ("(n?)->(n)", "`n` must have a `?` everywhere or nowhere"),
            ("(a,b,c,d,e)->()", "this signature has 5 dimensions in one operand, and the limit is 4"),
        ] {
            assert_eq!(Signature::parse(text).unwrap_err(), message, "{text}");
        }
    }

    /// Damages valid signatures at random. Whatever is accepted must print as it was written.
    #[test]
    fn fuzz() {
        let pieces =
            ["(", ")", ",", "->", "-", ">", "?", " ", "n", "m_1", "3", "é", "\0", "99999999999999999999"];
        let mut random = fastrand::Rng::with_seed(1);
        let mut accepted = 0;
        for _ in 0..50_000 {
            let mut tokens = vec!["(", "m_1", "?", ",", "n", ")", ",", "(", ")", "->", "(", "3", ")"];
            for _ in 0..random.usize(1..4) {
                let at = random.usize(..tokens.len());
                tokens.splice(
                    at..at + random.usize(..2),
                    random.bool().then(|| pieces[random.usize(..pieces.len())]),
                );
            }
            let text = tokens.concat();
            if let Ok(signature) = Signature::parse(&text) {
                assert_eq!(signature.text(), text.replace(' ', ""));
                accepted += 1;
            }
        }
        assert!((1000..40_000).contains(&accepted), "{accepted} accepted");
    }
}
