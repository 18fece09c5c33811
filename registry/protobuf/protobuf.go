// Package protobuf parses, prints and compares Protocol Buffers schemas.
//
// A schema is a .proto file, or its FileDescriptorProto in base64, which is what
// most serializers outside Java send and ask for. Either is read twice: the
// compiler links it to compare schemas and decode records, and texts are printed
// from an outline of it.
package protobuf

import (
	"errors"
	"strings"

	"github.com/bufbuild/protocompile/linker"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	"github.com/sluice/sluice/registry/format"
)

// rootName is the file name of the schema itself. Its references have their own.
const rootName = "default"

// withoutRootName takes a name that the user never gave out of the compiler's messages.
var withoutRootName = strings.NewReplacer(rootName+": ", "", rootName+":", "line ")

type schema struct {
	text string
	file linker.File
	// names finds what the names in the text stand for.
	names *view
	// types holds the messages and extensions that the schema sees.
	types func() (*protoregistry.Types, error)
	// mapsComeLast says whether the entries of maps are counted after other nested messages.
	mapsComeLast func() bool
}

// Parse checks a schema. It may import its references, and the built-in files.
// Where several references have one name, the first holds, depth first.
func Parse(source *format.Source, strictness format.Strictness) (format.Schema, error) {
	s, err := link(source, format.Strict)
	// No registry holds an unsound descriptor: Confluent stores only text.
	if err != nil && strictness == format.Lenient && !IsSerialized(source.Text) {
		s, err = link(source, format.Lenient)
	}
	if err != nil {
		return nil, errors.New(withoutRootName.Replace(err.Error()))
	}
	return s, nil
}

func (s *schema) HasField(name string) bool {
	for i := range s.file.Messages().Len() {
		if s.file.Messages().Get(i).Fields().ByName(protoreflect.Name(name)) != nil {
			return true
		}
	}
	return false
}
