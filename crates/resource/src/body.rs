//! The bytes of a resource, which may share pieces with other bodies.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use bytes::Bytes;

/// From this size on a vector is kept rather than copied next to its reference counts.
const KEPT_FROM: usize = 4096;
/// A shorter piece takes no more room copied than shared.
const SHARED_FROM: usize = 2 * size_of::<Step>();

/// An encoded message. Clones share it, and equality ignores how it is cut.
#[derive(Clone)]
pub struct Body(Form);

#[derive(Clone)]
enum Form {
    Flat(Arc<[u8]>),
    Cut(Arc<Pieces>),
}

/// Runs of its own bytes, with a shared piece between each two.
struct Pieces {
    len: usize,
    own: Box<[u8]>,
    shared: Box<[Bytes]>,
    steps: Box<[Step]>,
}

/// `shared[piece]` goes before `own[at]`.
#[derive(Clone, Copy)]
struct Step {
    at: u32,
    piece: u32,
}

impl Body {
    /// The number of bytes.
    pub fn len(&self) -> usize {
        match &self.0 {
            Form::Flat(bytes) => bytes.len(),
            Form::Cut(pieces) => pieces.len,
        }
    }

    /// Whether it has no bytes.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The bytes, in order. A chunk may be empty.
    pub fn chunks(&self) -> impl Iterator<Item = &[u8]> {
        (0..).map_while(|index| self.chunk(index))
    }

    /// One of [`Self::chunks`], in constant time.
    pub fn chunk(&self, index: usize) -> Option<&[u8]> {
        let Pieces { own, shared, steps, .. } = match &self.0 {
            Form::Flat(bytes) => return (index == 0).then_some(bytes),
            Form::Cut(pieces) => &**pieces,
        };
        let (before, after) = steps.split_at_checked(index / 2)?;
        if index % 2 == 1 {
            return after.first().map(|step| &*shared[step.piece as usize]);
        }
        let start = before.last().map_or(0, |step| step.at as usize);
        Some(&own[start..after.first().map_or(own.len(), |step| step.at as usize)])
    }

    /// A flat copy.
    pub fn to_vec(&self) -> Vec<u8> {
        let mut flat = Vec::with_capacity(self.len());
        self.chunks().for_each(|chunk| flat.extend_from_slice(chunk));
        flat
    }

    /// The bytes that it has allocated, apart from the pieces that it shares.
    pub fn footprint(&self) -> usize {
        let counts = 2 * size_of::<usize>();
        match &self.0 {
            Form::Flat(bytes) => counts + bytes.len(),
            Form::Cut(it) => {
                let lists = size_of_val(&*it.shared) + size_of_val(&*it.steps);
                counts + size_of::<Pieces>() + it.own.len() + lists
            }
        }
    }
}

impl From<Vec<u8>> for Body {
    fn from(own: Vec<u8>) -> Self {
        BodyBuilder { len: own.len(), own, ..BodyBuilder::default() }.finish()
    }
}

impl PartialEq for Body {
    fn eq(&self, other: &Self) -> bool {
        self.len() == other.len() && self.chunks().flatten().eq(other.chunks().flatten())
    }
}

impl Eq for Body {}

/// Omits the bytes, which may hold a private key.
impl fmt::Debug for Body {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} bytes", self.len())
    }
}

/// Puts a [`Body`] together from front to back.
#[derive(Default)]
pub struct BodyBuilder {
    len: usize,
    own: Vec<u8>,
    shared: Vec<Bytes>,
    steps: Vec<Step>,
    /// The index in `shared` by address and length. Holding a piece keeps its address taken.
    by_address: HashMap<(usize, usize), u32>,
}

impl BodyBuilder {
    /// Appends a copy of `bytes`.
    pub fn copy(&mut self, bytes: &[u8]) {
        self.len += bytes.len();
        self.own.extend_from_slice(bytes);
    }

    /// Appends `piece` without copying it. That takes 40 bytes, and 8 for the same piece again.
    pub fn share(&mut self, piece: &Bytes) {
        let positions = (u32::try_from(self.own.len()), u32::try_from(self.shared.len()));
        let ((Ok(at), Ok(next)), SHARED_FROM..) = (positions, piece.len()) else {
            return self.copy(piece);
        };
        let index = *self.by_address.entry((piece.as_ptr().addr(), piece.len())).or_insert(next);
        if index == next {
            self.shared.push(piece.clone());
        }
        self.len += piece.len();
        self.steps.push(Step { at, piece: index });
    }

    /// The number of bytes so far.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether it has no bytes yet.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The body.
    pub fn finish(self) -> Body {
        let Self { len, own, shared, steps, .. } = self;
        if steps.is_empty() && len < KEPT_FROM {
            return Body(Form::Flat(own.into()));
        }
        let pieces = Pieces { len, own: own.into(), shared: shared.into(), steps: steps.into() };
        Body(Form::Cut(Arc::new(pieces)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_body_has_the_bytes_that_it_was_built_from() {
        let mut rng = fastrand::Rng::with_seed(1);
        let whole = Bytes::from_iter((0..6000).map(|_| rng.u8(..)));
        let pieces = [0..0, 0..5, 0..100, 0..200, 50..150, 0..6000].map(|range| whole.slice(range));
        for _ in 0..300 {
            let (mut builder, mut flat) = (BodyBuilder::default(), Vec::new());
            for _ in 0..rng.u8(..8) {
                let piece = &pieces[rng.usize(..pieces.len())];
                if rng.bool() {
                    builder.share(piece)
                } else {
                    builder.copy(piece)
                }
                flat.extend_from_slice(piece);
                assert_eq!(builder.len(), flat.len());
            }
            let body = builder.finish();
            assert_eq!((body.len(), &body.to_vec()), (flat.len(), &flat));
            assert_eq!(body, Body::from(flat));
        }
        assert_ne!(Body::from(vec![1]), Body::from(vec![2]));
    }

    #[test]
    fn sharing_a_piece_again_takes_eight_bytes() {
        let piece = Bytes::from(vec![7; 1000]);
        let [once, often] = [1, 1001].map(|times| {
            let mut builder = BodyBuilder::default();
            (0..times).for_each(|_| builder.share(&piece));
            builder.finish().footprint()
        });
        assert_eq!((once, often - once, size_of::<Body>()), (112, 8000, 16));
    }
}
