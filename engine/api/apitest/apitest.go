// Package apitest makes and reads Kafka's messages by reflection, for tests that
// are to hold for every API at every version.
package apitest

import (
	"reflect"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine/api"
)

// Keys lists the APIs that have rows.
func Keys() (keys []kmsg.Key) {
	for key := range kmsg.Key(kmsg.MaxKey + 1) {
		if api.Of(key) != nil {
			keys = append(keys, key)
		}
	}
	return keys
}

// Message is a request or a reply.
type Message interface {
	SetVersion(int16)
	AppendTo([]byte) []byte
	ReadFrom([]byte) error
}

// Setter may set a field, or an element of a list, which is given with the field's name.
type Setter func(field string, value reflect.Value)

// Fill returns a message like kind in which every list has one element, nothing is
// null, and set has seen every plain value. It has been over the wire, so the
// fields that its version lacks are empty.
func Fill[M Message](kind M, version int16, set Setter) M {
	t := reflect.TypeOf(kind).Elem()
	filled, decoded := reflect.New(t), reflect.New(t).Interface().(M)
	fill("", filled.Elem(), set)
	filled.Interface().(M).SetVersion(version)
	decoded.SetVersion(version)
	if err := decoded.ReadFrom(filled.Interface().(M).AppendTo(nil)); err != nil {
		panic(err)
	}
	return decoded
}

func fill(field string, v reflect.Value, set Setter) {
	switch v.Kind() {
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(field, v.Elem(), set)
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fill(field, v.Index(0), set)
	case reflect.Struct:
		if defaults, ok := v.Addr().Interface().(interface{ Default() }); ok {
			defaults.Default()
		}
		for f, value := range v.Fields() {
			if f.IsExported() {
				fill(f.Name, value, set)
			}
		}
	default:
		set(field, v)
	}
}

// Walk calls visit with every value in a message, lists included, and its field's name.
func Walk(message any, visit func(field string, value reflect.Value)) {
	walk("", reflect.ValueOf(message), visit)
}

func walk(field string, v reflect.Value, visit func(string, reflect.Value)) {
	switch v.Kind() {
	case reflect.Invalid:
	case reflect.Pointer, reflect.Interface:
		walk(field, v.Elem(), visit)
	case reflect.Struct:
		for f, value := range v.Fields() {
			if f.IsExported() {
				walk(f.Name, value, visit)
			}
		}
	case reflect.Slice:
		visit(field, v)
		for i := range v.Len() {
			walk(field, v.Index(i), visit)
		}
	default:
		visit(field, v)
	}
}

// Codes returns the error codes that a client would find in a reply, apart from 0.
func Codes(resp kmsg.Response) (codes []int16) {
	received := kmsg.ResponseForKey(resp.Key())
	received.SetVersion(resp.GetVersion())
	if err := received.ReadFrom(resp.AppendTo(nil)); err != nil {
		panic(err)
	}
	Walk(received, func(field string, v reflect.Value) {
		if field == "ErrorCode" && v.Int() != 0 {
			codes = append(codes, int16(v.Int()))
		}
	})
	return codes
}
