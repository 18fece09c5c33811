package statefile

import (
	"fmt"
	"slices"

	"github.com/pelletier/go-toml/v2/unstable"
)

// No state file comes near these bounds. Past them, decoding takes time with the square of the size.
const maxDepth, maxKeys = 32, 1000

// position is where a value starts in a document, which the TOML decoder does not tell.
type position struct {
	line, depth int
	keys        map[string]*position
	// tables are those of an array.
	tables []*position
}

// key returns the table's own position for a key that it lacks.
func (p *position) key(name string) *position {
	if child := p.keys[name]; child != nil {
		return child
	}
	return p
}

type positionFinder struct {
	lineEnds []int
	// excess is set at the first key that passes a bound.
	excess *problem
}

// findPositions stops at the first syntax error, and leaves that to the decoder.
func findPositions(document []byte) (top *position, excess *problem) {
	var f positionFinder
	for offset, c := range document {
		if c == '\n' {
			f.lineEnds = append(f.lineEnds, offset)
		}
	}
	var parser unstable.Parser
	parser.Reset(document)
	top = new(position)
	table := top
	for f.excess == nil && parser.NextExpression() {
		node := parser.Expression()
		if node.Kind == unstable.KeyValue {
			f.noteValue(f.noteKey(table, node), node.Value())
		} else {
			table = f.noteKey(top, node)
		}
	}
	return top, f.excess
}

func (f *positionFinder) below(parent *position, node *unstable.Node) *position {
	before, _ := slices.BinarySearch(f.lineEnds, int(node.Raw.Offset))
	if f.excess == nil && (parent.depth >= maxDepth || len(parent.keys) >= maxKeys) {
		f.excess = &problem{before + 1, fmt.Errorf("a table has at most %d keys, and tables are nested at most %d deep", maxKeys, maxDepth)}
	}
	return &position{line: before + 1, depth: parent.depth + 1}
}

// noteKey returns where the dotted key of a header or a pair leads.
func (f *positionFinder) noteKey(at *position, node *unstable.Node) *position {
	for parts := node.Key(); f.excess == nil && parts.Next(); {
		name := string(parts.Node().Data)
		if at.keys == nil {
			at.keys = map[string]*position{}
		}
		if at.keys[name] == nil {
			at.keys[name] = f.below(at, parts.Node())
		}
		at = at.keys[name]
		if node.Kind == unstable.ArrayTable && parts.IsLast() {
			at.tables = append(at.tables, f.below(at, parts.Node()))
		}
		if len(at.tables) > 0 {
			at = at.tables[len(at.tables)-1]
		}
	}
	return at
}

func (f *positionFinder) noteValue(at *position, value *unstable.Node) {
	for children := value.Children(); f.excess == nil && children.Next(); {
		switch child := children.Node(); child.Kind {
		case unstable.KeyValue:
			f.noteValue(f.noteKey(at, child), child.Value())
		case unstable.InlineTable:
			table := f.below(at, child)
			at.tables = append(at.tables, table)
			f.noteValue(table, child)
		default:
			f.noteValue(&position{depth: at.depth}, child) // Tables in nested arrays are only held to the bounds.
		}
	}
}
