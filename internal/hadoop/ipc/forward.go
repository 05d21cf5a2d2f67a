package ipc

// Forward has the calls of every protocol that the server lacks answered by another server, which need not be serving.
// If other returns an error, that is the answer. Call it before Serve.
func (s *Server) Forward(other func() (*Server, error)) { s.other = other }

func (s *Server) findElsewhere(h methodHeader) (*handler, detail, error) {
	other, err := s.other()
	if err != nil {
		return new(refusing(err)), 0, nil
	}
	return other.find(h)
}
