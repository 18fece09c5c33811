package protobuf

import (
	"embed"
	"io/fs"
	"strings"

	"github.com/bufbuild/protocompile"
	"github.com/bufbuild/protocompile/parser"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	"github.com/sluice/sluice/registry/format"

	// These put google/type/*.proto in protoregistry.GlobalFiles.
	_ "google.golang.org/genproto/googleapis/type/calendarperiod"
	_ "google.golang.org/genproto/googleapis/type/color"
	_ "google.golang.org/genproto/googleapis/type/date"
	_ "google.golang.org/genproto/googleapis/type/datetime"
	_ "google.golang.org/genproto/googleapis/type/dayofweek"
	_ "google.golang.org/genproto/googleapis/type/decimal"
	_ "google.golang.org/genproto/googleapis/type/expr"
	_ "google.golang.org/genproto/googleapis/type/fraction"
	_ "google.golang.org/genproto/googleapis/type/interval"
	_ "google.golang.org/genproto/googleapis/type/latlng"
	_ "google.golang.org/genproto/googleapis/type/localized_text"
	_ "google.golang.org/genproto/googleapis/type/money"
	_ "google.golang.org/genproto/googleapis/type/month"
	_ "google.golang.org/genproto/googleapis/type/phone_number"
	_ "google.golang.org/genproto/googleapis/type/postaladdress"
	_ "google.golang.org/genproto/googleapis/type/quaternion"
	_ "google.golang.org/genproto/googleapis/type/timeofday"
)

//go:embed builtin
var builtinFiles embed.FS

// googleFiles finds google/protobuf/* and google/type/*.
var googleFiles = protocompile.WithStandardImports(protocompile.ResolverFunc(func(path string) (protocompile.SearchResult, error) {
	if !strings.HasPrefix(path, "google/type/") {
		return protocompile.SearchResult{}, fs.ErrNotExist
	}
	file, err := protoregistry.GlobalFiles.FindFileByPath(path)
	return protocompile.SearchResult{Desc: file}, err
}))

// readBuiltin returns one of the files that serializers import without registering
// them, or nil. All of them are part of the binary.
func readBuiltin(path string) (parser.Result, error) {
	if found, err := googleFiles.FindFileByPath(path); err == nil {
		return parser.ResultWithoutAST(protodesc.ToFileDescriptorProto(found.Desc)), nil
	}
	if text, err := builtinFiles.ReadFile("builtin/" + path); err == nil {
		return readText(path, string(text), format.Lenient)
	}
	return nil, nil
}

const metaPath = "confluent/meta.proto"

// builtinFilesFor returns the built-in files that may declare a full name.
func builtinFilesFor(name string) []string {
	name = strings.TrimPrefix(name, ".")
	if strings.HasPrefix(name, "confluent.") {
		return []string{metaPath, "confluent/type/decimal.proto", "confluent/type/variant.proto"}
	}
	if found, err := protoregistry.GlobalFiles.FindDescriptorByName(protoreflect.FullName(name)); err == nil {
		return []string{found.ParentFile().Path()}
	}
	return nil
}
