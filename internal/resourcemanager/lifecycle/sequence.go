package lifecycle

// sequence lists values in the order in which they were added. It runs through their own links, so it allocates nothing.
type sequence[T any, P linked[T]] struct{ first, last P }

// link is a value's place in one sequence. It is zero outside it.
type link[T any] struct{ older, newer *T }

func (l *link[T]) place() *link[T] { return l }

type linked[T any] interface {
	*T
	place() *link[T]
}

func (s *sequence[T, P]) holds(value P) bool { return s.first == value || value.place().older != nil }

func (s *sequence[T, P]) add(value P) {
	if value.place().older = s.last; s.last == nil {
		s.first = value
	} else {
		s.last.place().newer = value
	}
	s.last = value
}

func (s *sequence[T, P]) remove(value P) {
	own := value.place()
	if own.older == nil {
		s.first = own.newer
	} else {
		P(own.older).place().newer = own.newer
	}
	if own.newer == nil {
		s.last = own.older
	} else {
		P(own.newer).place().older = own.older
	}
	*own = link[T]{}
}
