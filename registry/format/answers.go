package format

// Answers remembers the questions of one comparison, such as whether one type
// reads another. A nil error is a yes. A question that is still open counts as a
// yes, which is what ends the comparison of recursive schemas.
type Answers[Q comparable] struct {
	known map[Q]error
	// yeses lists the questions so answered, in order. When a question turns out a
	// no, those after it may have relied on it, and are forgotten.
	yeses []Q
}

// Ask returns the answer to q, and calls decide if there is none yet.
func (a *Answers[Q]) Ask(q Q, decide func() error) error {
	if answer, asked := a.known[q]; asked {
		return answer
	}
	if a.known == nil {
		a.known = map[Q]error{}
	}
	before := len(a.yeses)
	a.known[q] = nil
	a.yeses = append(a.yeses, q)
	err := decide()
	if err != nil {
		for _, later := range a.yeses[before:] {
			delete(a.known, later)
		}
		a.known[q] = err
		a.yeses = a.yeses[:before]
	}
	return err
}
