package avro

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/sluice/sluice/registry/format"
)

// A union's value may be bare, or name its branch as Avro's JSON encoding does:
// {"long": 5}. The encoder gives a bare value to the branch that suits it best, and the
// decoder names the branch wherever that would be another one.

// branchName is what Avro's JSON encoding calls a branch.
func (n *node) branchName() string {
	if n.isNamed() {
		return n.name.String()
	}
	return n.kind
}

// describe names a type, with what a person must know to write a value of it.
func (n *node) describe() string {
	switch n.kind {
	case "enum":
		return fmt.Sprintf("%v (%.200s)", n, strings.Join(n.symbols, ", "))
	case "union":
		var names []string
		for _, branch := range n.branches {
			names = append(names, cmp.Or(branch.logicalType(), branch.branchName()))
		}
		return fmt.Sprintf("the union [%.200s]", strings.Join(names, ", "))
	}
	return "type " + cmp.Or(n.logicalType(), n.String())
}

// branchCalled returns the index of the branch with a full name, or else a short one, or -1.
func (e *encoder) branchCalled(union *node, key string) int {
	e.steps -= len(union.branches) / bytesPerStep
	full := qualify(key, "")
	found := -1
	for i, branch := range union.branches {
		if !branch.isNamed() && branch.kind == key || branch.isNamed() && branch.name == full {
			return i
		}
		if found < 0 && branch.isNamed() && branch.name.short == key {
			found = i
		}
	}
	return found
}

func (e *encoder) union(n *node, value any, depth int) error {
	object, isObject := value.(*format.Object)
	if !isObject || len(object.Keys) != 1 || e.inDefault {
		_, err := e.bare(n, value, depth)
		return err
	}
	var named error
	if i := e.branchCalled(n, object.Keys[0]); i >= 0 {
		named = e.branch(n, i, object.Values[object.Keys[0]], depth)
		if named == nil {
			return nil
		}
	}
	if _, err := e.bare(n, value, depth); err != nil {
		return cmp.Or(named, err)
	}
	return nil
}

// branch writes nothing if it fails.
func (e *encoder) branch(union *node, i int, value any, depth int) error {
	start := len(e.out)
	e.long(int64(i))
	err := e.encode(union.branches[i], value, depth)
	if err != nil {
		e.out = e.out[:start]
	}
	return err
}

// The ranks of a branch for a bare value, best first.
const (
	exact = iota
	usual
	lastResort
	ranks
)

// rank puts off the branches that would change a value: a float rounds it, bytes are not
// UTF-8, and a record with more fields adds their defaults.
func (e *encoder) rank(branch *node, value any) int {
	switch {
	case e.inDefault:
		return exact // The first branch that fits.
	case branch.kind == "record":
		object, _ := value.(*format.Object)
		if object != nil && e.hasJust(branch, object.Keys) {
			return exact
		}
		return usual
	case branch.kind == "int", branch.kind == "long":
		return exact
	case branch.kind == "float", branch.kind == "map", branch.kind == "bytes", branch.kind == "fixed":
		if branch.notation() == "" {
			return lastResort
		}
	}
	return usual
}

func (e *encoder) hasJust(record *node, names []string) bool {
	return len(names) == len(record.fields) && !slices.ContainsFunc(names, func(name string) bool {
		e.steps--
		return record.byName[name] == nil
	})
}

// bare writes a value in the first branch of the best rank that takes it. Two records of
// one rank are different things, so it does not choose between them.
func (e *encoder) bare(n *node, value any, depth int) (chosen int, _ error) {
	start := len(e.out)
	var closest error
	for rank := range ranks {
		chosen = -1
		for i, branch := range n.branches {
			e.steps--
			if e.steps < 0 {
				return -1, errTooMuchWork
			}
			if e.rank(branch, value) != rank || chosen >= 0 && branch.kind != "record" {
				continue
			}
			err := e.branch(n, i, value, depth)
			if _, isMismatch := err.(mismatch); err != nil && !isMismatch { //nolint:errorlint // A wrapped one is about a part of the value.
				closest = cmp.Or(closest, err)
			}
			switch {
			case err != nil:
			case chosen >= 0:
				e.out = e.out[:start]
				return -1, fmt.Errorf(`the value fits both %v and %v; name one, as in {%q: ...}`, n.branches[chosen], branch, branch.branchName())
			case branch.kind != "record" || e.inDefault:
				return i, nil
			default:
				chosen = i
			}
		}
		if chosen >= 0 {
			return chosen, nil
		}
	}
	if closest != nil {
		return -1, closest
	}
	return -1, mismatch{n, value}
}

// standsBare reports whether the value that comes next, of a union's branch i, would be
// given to that branch again without its name. In doubt it says no.
func (d *decoder) standsBare(union *node, i int) bool {
	branch, e := union.branches[i], &d.trial
	ahead := decoder{rest: d.rest}
	switch branch.kind {
	case "null", "boolean", "array":
		return true
	case "record":
		return e.steps > 0 && !e.hasLookalike(union, branch)
	case "map":
		e.steps -= len(union.branches)
		if e.steps < 0 || slices.ContainsFunc(union.branches, func(other *node) bool { return other.kind == "record" }) {
			return false
		}
		if count, _ := ahead.blockCount(); count == 0 {
			return true
		}
		key, _ := ahead.scalar(&node{kind: "string"})
		text, _ := key.(string)
		return e.branchCalled(union, text) < 0
	}
	if len(union.branches) == 1 || len(union.branches) == 2 && union.branches[1-i].kind == "null" {
		return true
	}
	var value any
	if ahead.decode(branch, 0) != nil {
		return true // The caller meets the same fault.
	}
	if ahead.text[0] != '"' {
		value = json.Number(ahead.text)
	} else if json.Unmarshal(ahead.text, &value) != nil {
		return false
	}
	e.out = e.out[:0]
	chosen, _ := e.bare(union, value, 0)
	return chosen == i
}

// hasLookalike reports whether another record of the union has the same field names, or
// the record's one field has the name of a branch.
func (e *encoder) hasLookalike(union, record *node) bool {
	if len(record.fields) == 1 && e.branchCalled(union, record.fields[0].name) >= 0 {
		return true
	}
	return slices.ContainsFunc(union.branches, func(other *node) bool {
		if other == record || other.kind != "record" {
			return false
		}
		e.steps--
		return len(other.fields) == len(record.fields) && !slices.ContainsFunc(record.fields, func(f *field) bool {
			e.steps--
			return other.byName[f.name] == nil
		})
	})
}
