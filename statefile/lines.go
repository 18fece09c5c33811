package statefile

import (
	"slices"
	"strconv"

	"github.com/pelletier/go-toml/v2/unstable"
)

// A path leads to a value of a document, through keys and the indexes of arrays.
type path string

func (p path) key(name string) path { return p + "." + path(strconv.Quote(name)) }
func (p path) index(i int) path     { return p + "." + path(strconv.Itoa(i)) }

// lineFinder finds where each value starts, which the TOML decoder does not tell.
type lineFinder struct {
	lines    map[path]int
	lineEnds []int
	// lengths counts the tables so far in each array of tables.
	lengths map[path]int
}

// findLines takes a document that is known to be valid.
func findLines(document []byte) map[path]int {
	f := lineFinder{lines: map[path]int{}, lengths: map[path]int{}}
	for offset, c := range document {
		if c == '\n' {
			f.lineEnds = append(f.lineEnds, offset)
		}
	}
	var parser unstable.Parser
	var table path
	parser.Reset(document)
	for parser.NextExpression() {
		node := parser.Expression()
		if node.Kind == unstable.KeyValue {
			f.noteValue(f.noteKey(table, node), node.Value())
		} else {
			table = f.noteKey("", node)
		}
	}
	return f.lines
}

func (f *lineFinder) note(at path, node *unstable.Node) {
	if f.lines[at] == 0 {
		before, _ := slices.BinarySearch(f.lineEnds, int(node.Raw.Offset))
		f.lines[at] = before + 1
	}
}

// noteKey returns where the dotted key of a header or a pair leads.
func (f *lineFinder) noteKey(at path, node *unstable.Node) path {
	for parts := node.Key(); parts.Next(); {
		at = at.key(string(parts.Node().Data))
		f.note(at, parts.Node())
		if node.Kind == unstable.ArrayTable && parts.IsLast() {
			f.lengths[at]++
		}
		if f.lengths[at] > 0 {
			at = at.index(f.lengths[at] - 1)
			f.note(at, parts.Node())
		}
	}
	return at
}

func (f *lineFinder) noteValue(at path, value *unstable.Node) {
	children := value.Children()
	for i := 0; children.Next(); i++ {
		child := children.Node()
		if value.Kind == unstable.InlineTable {
			f.noteValue(f.noteKey(at, child), child.Value())
		} else if child.Kind == unstable.InlineTable {
			f.note(at.index(i), child)
			f.noteValue(at.index(i), child)
		}
	}
}
