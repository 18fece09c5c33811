package avro

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice/sluice/registry/format"
)

// parser reads texts one after another, and each may use the types of those before it.
type parser struct {
	strict bool
	types  map[name]*node

	// These belong to the text in hand, and are checked at its end, since a name
	// may be used before its definition.
	undefined []use
	unions    []*node
	fields    []*field
}

// use is a name that stands for a type, and the place where that type belongs.
type use struct {
	text, space string
	slot        **node
}

// The attributes that are not properties.
var (
	typeKeys  = []string{"type", "name", "namespace", "doc", "aliases", "fields", "symbols", "items", "values", "size"}
	enumKeys  = slices.Concat(typeKeys, []string{"default"})
	fieldKeys = []string{"type", "name", "doc", "aliases", "default", "order"}
)

func (p *parser) parse(text string) (doc any, root *node, err error) {
	text, err = blankComments(text)
	if err != nil {
		return nil, nil, err
	}
	doc, err = format.ReadJSON(text, checkLength)
	if err != nil {
		return nil, nil, err
	}
	p.undefined, p.unions, p.fields = nil, nil, nil
	if err := p.typ(&root, doc, ""); err != nil {
		return nil, nil, err
	}
	for _, u := range p.undefined {
		if !p.resolve(u) {
			return nil, nil, fmt.Errorf("the type %.200q is not defined", u.text)
		}
	}
	for _, union := range p.unions {
		if err := p.checkUnion(union); err != nil {
			return nil, nil, err
		}
	}
	if p.strict {
		err = checkDefaults(p.fields)
	}
	return doc, root, err
}

func checkLength(key string, value any) (err error) {
	if name, ok := value.(string); ok && (key == "name" || key == "namespace") {
		_, err = new(format.Paths).Add(0, name)
	}
	return err
}

// fault returns an error for what Java refuses in a new schema, unless the parser
// is lenient. The caller must be able to go on without it.
func (p *parser) fault(message string, args ...any) error {
	if !p.strict {
		return nil
	}
	return fmt.Errorf(message, args...)
}

// resolve looks for a short name in its namespace, and then in none.
func (p *parser) resolve(u use) bool {
	*u.slot = p.types[qualify(u.text, u.space)]
	if *u.slot == nil {
		*u.slot = p.types[qualify(u.text, "")]
	}
	return *u.slot != nil
}

// typ puts the type that doc describes in slot, now or at the end of the text.
func (p *parser) typ(slot **node, doc any, space string) error {
	switch doc := doc.(type) {
	case string:
		if slices.Contains(primitives, doc) {
			*slot = &node{kind: doc}
		} else if u := (use{doc, space, slot}); !p.resolve(u) {
			p.undefined = append(p.undefined, u)
		}
		return nil
	case []any:
		union := &node{kind: "union", branches: make([]*node, len(doc))}
		*slot = union
		p.unions = append(p.unions, union)
		for i, branch := range doc {
			if err := p.typ(&union.branches[i], branch, space); err != nil {
				return err
			}
		}
		return nil
	case *format.Object:
		return p.object(slot, doc, space)
	}
	return fmt.Errorf("a type is a name, an object or a list, unlike %.100s", spell(doc))
}

func (p *parser) object(slot **node, doc *format.Object, space string) error {
	kind, ok := doc.Values["type"].(string)
	if !ok {
		return fmt.Errorf(`the "type" of %.100s is not a name`, spell(doc))
	}
	n := &node{kind: kind, properties: properties(doc, typeKeys)}
	switch kind {
	case "record", "error", "enum", "fixed":
		return p.named(slot, n, doc, space)
	case "array", "map":
		key := "items"
		if kind == "map" {
			key = "values"
		}
		if doc.Values[key] == nil {
			return fmt.Errorf("the %s has no %q", kind, key)
		}
		*slot = n
		return p.typ(&n.element, doc.Values[key], space)
	}
	if !slices.Contains(primitives, kind) {
		return p.typ(slot, kind, space)
	}
	*slot = n
	return nil
}

func properties(doc *format.Object, reserved []string) (own format.Object) {
	for _, key := range doc.Keys {
		if !slices.Contains(reserved, key) {
			own.Set(key, doc.Values[key])
		}
	}
	return own
}

// optionalText ignores a value that is not a string, as Java does.
func optionalText(doc *format.Object, key string) *string {
	if text, ok := doc.Values[key].(string); ok {
		return &text
	}
	return nil
}

func (p *parser) named(slot **node, n *node, doc *format.Object, space string) error {
	if n.kind == "error" {
		n.kind, n.isError = "record", true
	}
	if err := p.naming(n, doc, space); err != nil {
		return err
	}
	first := p.types[n.name]
	if first == nil {
		p.types[n.name] = n
	}
	*slot = p.types[n.name]
	var err error
	switch n.kind {
	case "record":
		err = p.record(n, doc)
	case "enum":
		err = p.enum(n, doc)
	case "fixed":
		err = p.fixed(n, doc)
	}
	if err != nil || first == nil {
		return err
	}
	if n.kind == "record" || n.kind != first.kind || n.size != first.size || !slices.Equal(n.symbols, first.symbols) {
		return p.fault("the name %q is defined twice", n.name)
	}
	return nil
}

// naming reads what all named types have.
func (p *parser) naming(n *node, doc *format.Object, space string) error {
	text, ok := doc.Values["name"].(string)
	if !ok {
		return fmt.Errorf(`the %s has no "name"`, n.kind)
	}
	if own, ok := doc.Values["namespace"].(string); ok {
		space = own
	}
	n.name = qualify(text, space)
	n.doc = optionalText(doc, "doc")
	if n.name.space == "" && slices.Contains(primitives, n.name.short) {
		return fmt.Errorf("the %s has the name of the primitive type %q", n.kind, n.name)
	}
	for part := range strings.SplitSeq(n.name.String(), ".") {
		if err := p.checkName(part); err != nil {
			return fmt.Errorf("%v: %w", n, err)
		}
	}
	aliases, err := p.aliases(doc)
	for _, alias := range aliases {
		n.aliases = append(n.aliases, qualify(alias, n.name.space))
	}
	n.aliases = distinct(n.aliases)
	return err
}

// validName allows the letters and digits of any script, as Java does.
var validName = regexp.MustCompile(`^[\pL_][\pL\p{Nd}_]*$`)

func (p *parser) checkName(text string) error {
	if p.strict && !validName.MatchString(text) {
		return fmt.Errorf("the name %.100q must be made of letters, digits and underscores, and not start with a digit", text)
	}
	return nil
}

func (p *parser) aliases(doc *format.Object) ([]string, error) {
	value, given := doc.Values["aliases"]
	aliases, ok := texts(value)
	if given && !ok {
		return nil, p.fault(`"aliases" must be a list of names, unlike %.100s`, spell(value))
	}
	return distinct(aliases), nil
}

// texts returns the items of a list of strings.
func texts(value any) (list []string, ok bool) {
	items, ok := value.([]any)
	for _, item := range items {
		text, isText := item.(string)
		if !isText {
			return nil, false
		}
		list = append(list, text)
	}
	return list, ok
}

func distinct[T comparable](list []T) (kept []T) {
	seen := map[T]bool{}
	for _, item := range list {
		if !seen[item] {
			seen[item] = true
			kept = append(kept, item)
		}
	}
	return kept
}

func (p *parser) record(n *node, doc *format.Object) error {
	list, ok := doc.Values["fields"].([]any)
	if !ok {
		return p.fault(`%v has no list of "fields"`, n)
	}
	n.byName = make(map[string]*field, len(list))
	for _, item := range list {
		object, ok := item.(*format.Object)
		if !ok || optionalText(object, "name") == nil {
			return fmt.Errorf(`%v: a field is an object with a "name", unlike %.100s`, n, spell(item))
		}
		f := &field{name: object.Values["name"].(string)}
		if err := p.field(f, object, n.name.space); err != nil {
			return fmt.Errorf("field %q: %w", f.name, err)
		}
		if n.byName[f.name] != nil {
			return fmt.Errorf("%v has two fields named %q", n, f.name)
		}
		n.byName[f.name] = f
		n.fields = append(n.fields, f)
	}
	return nil
}

func (p *parser) field(f *field, doc *format.Object, space string) (err error) {
	p.fields = append(p.fields, f)
	f.doc = optionalText(doc, "doc")
	f.properties = properties(doc, fieldKeys)
	f.aliases, err = p.aliases(doc)
	if err := errors.Join(err, p.checkName(f.name), p.order(f, doc)); err != nil {
		return err
	}
	typ, ok := doc.Values["type"]
	if !ok {
		return errors.New(`it has no "type"`)
	}
	if err := p.typ(&f.typ, typ, space); err != nil {
		return err
	}
	if kind, _ := typ.(string); f.typ == nil && doc.Values[definingKeys[kind]] != nil {
		return errors.New(`the definition of its type belongs in an object of its own, under "type"`)
	}
	f.defaultValue, f.hasDefault = doc.Values["default"]
	if text, ok := f.defaultValue.(string); ok && f.typ != nil && f.typ.isFloat() {
		f.defaultValue = floatFromText(text)
	}
	return nil
}

// definingKeys gives each complex kind the attribute that only its definition has.
var definingKeys = map[string]string{
	"record": "fields", "error": "fields", "enum": "symbols", "array": "items", "map": "values", "fixed": "size",
}

func (p *parser) order(f *field, doc *format.Object) error {
	value, given := doc.Values["order"]
	text, _ := value.(string)
	switch order := strings.ToLower(text); {
	case order == "descending" || order == "ignore":
		f.order = order
	case given && order != "ascending":
		return p.fault(`its "order" must be ascending, descending or ignore, unlike %.100s`, spell(value))
	}
	return nil
}

func (p *parser) enum(n *node, doc *format.Object) error {
	symbols, ok := texts(doc.Values["symbols"])
	if !ok {
		return fmt.Errorf(`%v has no list of "symbols"`, n)
	}
	n.symbols = symbols
	n.defaultSymbol = optionalText(doc, "default")
	n.properties = properties(doc, enumKeys)
	seen := map[string]bool{}
	for _, symbol := range symbols {
		if err := p.checkName(symbol); err != nil {
			return fmt.Errorf("%v: %w", n, err)
		}
		if seen[symbol] {
			return fmt.Errorf("%v has the symbol %.100q twice", n, symbol)
		}
		seen[symbol] = true
	}
	if n.defaultSymbol != nil && !seen[*n.defaultSymbol] {
		return p.fault("%v: its default %.100q is not among its symbols", n, *n.defaultSymbol)
	}
	return nil
}

func (p *parser) fixed(n *node, doc *format.Object) error {
	number, isNumber := doc.Values["size"].(json.Number)
	if text, ok := doc.Values["size"].(string); ok && !p.strict {
		number, isNumber = json.Number(text), true
	}
	size, err := strconv.Atoi(string(number))
	if !isNumber || err != nil || size < 0 {
		return fmt.Errorf(`%v: its "size" must be a count of bytes, unlike %.100s`, n, spell(doc.Values["size"]))
	}
	n.size = size
	return nil
}

func (p *parser) checkUnion(union *node) error {
	seen := map[name]bool{}
	for _, branch := range union.branches {
		key := name{short: branch.kind}
		if branch.isNamed() {
			key = branch.name
		}
		if branch.kind == "union" {
			return errors.New("a union has another union as a branch")
		}
		if seen[key] {
			return p.fault("a union has %v twice", branch)
		}
		seen[key] = true
	}
	return nil
}
