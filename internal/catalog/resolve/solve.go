package resolve

import (
	"slices"

	"github.com/go-air/gini"
	"github.com/go-air/gini/z"
)

// solver holds the rules as clauses. Each rule counts only while its switch is assumed, which lets
// the solver say which of them clash.
type solver struct {
	*gini.Gini
	last     z.Var
	chosen   map[*candidate]z.Lit
	switches []z.Lit
}

func (s *solver) variable() z.Lit {
	s.last++
	return s.last.Pos()
}

func (s *solver) clause(literals ...z.Lit) {
	for _, m := range literals {
		s.Add(m)
	}
	s.Add(z.LitNull)
}

func (s *solver) teach(r rule) {
	on := s.variable()
	s.switches = append(s.switches, on)
	if !r.isLimit {
		literals := []z.Lit{on.Not()}
		if r.subject != nil {
			literals = append(literals, s.chosen[r.subject].Not())
		}
		for _, c := range r.candidates {
			literals = append(literals, s.chosen[c])
		}
		s.clause(literals...)
		return
	}
	// A ladder, whose rungs say that the limit has been reached, takes clauses in proportion to the candidates.
	full := s.variable()
	if r.most == 0 {
		s.clause(full)
	}
	for _, c := range r.candidates {
		next := s.variable()
		s.clause(on.Not(), full.Not(), s.chosen[c].Not())
		s.clause(full.Not(), next)
		s.clause(s.chosen[c].Not(), next)
		full = next
	}
}

func (s *solver) possible(assumed ...z.Lit) bool {
	s.Assume(assumed...)
	return s.Solve() == 1
}

// solve meets the demands breadth first, each with the best candidate that leaves the rest possible.
func (p *problem) solve() (chosen []*candidate, err error) {
	s := &solver{Gini: gini.New(), chosen: map[*candidate]z.Lit{}}
	for _, c := range p.candidates {
		s.chosen[c] = s.variable()
	}
	demands := map[*candidate][]rule{}
	for _, r := range p.rules {
		if s.teach(r); !r.isLimit {
			demands[r.subject] = append(demands[r.subject], r)
		}
	}
	if !s.possible(s.switches...) {
		return nil, p.clash(s)
	}
	assumed := slices.Clone(s.switches)
	for queue := demands[nil]; len(queue) > 0; queue = queue[1:] {
		options := queue[0].candidates
		if slices.ContainsFunc(options, func(c *candidate) bool { return slices.Contains(chosen, c) }) {
			continue
		}
		best := options[slices.IndexFunc(options, func(c *candidate) bool { return s.possible(append(assumed, s.chosen[c])...) })]
		chosen, assumed, queue = append(chosen, best), append(assumed, s.chosen[best]), append(queue, demands[best]...)
	}
	return chosen, nil
}

// clash explains a failure by the rules that cause it, and no others. It drops the last rules
// first, so that a clash is told by package rather than by each of the package's APIs.
func (p *problem) clash(s *solver) (texts Unsatisfiable) {
	needed := slices.Clone(s.switches)
	for i := len(needed) - 1; i >= 0; i-- {
		if without := slices.Delete(slices.Clone(needed), i, i+1); !s.possible(without...) {
			needed = without
		}
	}
	for i, r := range p.rules {
		if slices.Contains(needed, s.switches[i]) {
			texts = append(texts, r.text)
		}
	}
	return texts
}
