package registry

import (
	"errors"
	"fmt"
)

// Code is one of Confluent's error codes. Its first three digits are an HTTP status.
type Code int

// The codes in use.
const (
	CodeBadRequest            Code = 400
	CodeForbidden             Code = 40301
	CodeSubjectNotFound       Code = 40401
	CodeVersionNotFound       Code = 40402
	CodeSchemaNotFound        Code = 40403
	CodeSubjectSoftDeleted    Code = 40404
	CodeSubjectNotSoftDeleted Code = 40405
	CodeVersionSoftDeleted    Code = 40406
	CodeVersionNotSoftDeleted Code = 40407
	CodeLevelNotSet           Code = 40408
	CodeModeNotSet            Code = 40409
	CodeIncompatible          Code = 409
	CodeInvalidSchema         Code = 42201
	CodeInvalidVersion        Code = 42202
	CodeInvalidLevel          Code = 42203
	CodeInvalidMode           Code = 42204
	CodeNotPermitted          Code = 42205
	CodeReferenced            Code = 42206
	CodeInvalidSubject        Code = 42208
	CodeTooLarge              Code = 42209
	CodeInvalidRuleSet        Code = 42210
	CodeContextNotEmpty       Code = 42211
	// CodeStore marks a failure to reach the state. A change may still have been made.
	CodeStore Code = 50001
)

// Error is a refusal.
type Error struct {
	Code    Code
	Message string
}

func (e *Error) Error() string { return e.Message }

// maxMessage keeps a parser from quoting a whole schema.
const maxMessage = 4000

// Errorf returns an *Error.
func Errorf(code Code, format string, args ...any) error {
	return &Error{code, fmt.Sprintf("%.*s", maxMessage, fmt.Sprintf(format, args...))}
}

// CodeOf returns the code of an error from this package.
func CodeOf(err error) Code {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Code
	}
	return CodeStore
}
