package cli

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"reflect"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/sluice/sluice/internal/text"
)

func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }

// printable quotes text that could move a terminal's cursor or break a table.
func printable(s string) string {
	if !utf8.ValidString(s) || strings.ContainsFunc(s, func(r rune) bool { return !strconv.IsGraphic(r) }) {
		return strconv.QuoteToGraphic(s)
	}
	return s
}

// printableJSON escapes what printable would quote the whole text for, so that it stays JSON.
func printableJSON(text []byte) (escaped []byte) {
	for _, r := range string(text) {
		if strconv.IsGraphic(r) {
			escaped = utf8.AppendRune(escaped, r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			escaped = fmt.Appendf(escaped, `\u%04x`, unit)
		}
	}
	return escaped
}

func printJSON(v any) error {
	encoder := json.NewEncoder(os.Stdout)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(v)
}

// printRows prints structs as a JSON array, or as a table headed by their JSON names.
func printRows[T any](a *app, rows []T) error {
	if a.json {
		return printJSON(append([]T{}, rows...))
	}
	w := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	var cells []string
	for field := range reflect.TypeFor[T]().Fields() {
		cells = append(cells, strings.ToUpper(field.Tag.Get("json")))
	}
	fmt.Fprintln(w, strings.Join(cells, "\t"))
	for _, row := range rows {
		cells = cells[:0]
		for _, value := range reflect.ValueOf(row).Fields() {
			cell := "-"
			value = reflect.Indirect(value)
			if value.IsValid() && value.CanFloat() {
				cell = strconv.FormatFloat(value.Float(), 'f', -1, 64)
			} else if value.IsValid() && value.Interface() != "" {
				cell = printable(fmt.Sprint(value))
			}
			cells = append(cells, cell)
		}
		fmt.Fprintln(w, strings.Join(cells, "\t"))
	}
	return w.Flush()
}

// say tells a person what happened, on standard error so as to stay out of pipes.
func (a *app) say(format string, args ...any) {
	if !a.json {
		fmt.Fprintf(os.Stderr, format+"\n", args...)
	}
}

// destructive gives commands the flag that confirm looks at.
func (a *app) destructive(commands ...*cobra.Command) {
	for _, cmd := range commands {
		cmd.Flags().BoolVarP(&a.yes, "yes", "y", false, "do not ask first")
	}
}

// confirm asks a person; a script is taken at its word.
func (a *app) confirm(format string, args ...any) error {
	if a.yes || !isTerminal(os.Stdin) {
		return nil
	}
	if a.profileName != "" {
		fmt.Fprintf(os.Stderr, "Profile %s: ", a.profileName)
	}
	return ask(format, args...)
}

// ask returns nil if the next line of standard input says yes.
func ask(format string, args ...any) error {
	fmt.Fprintf(os.Stderr, format+" [y/N] ", args...)
	answer, _ := bufio.NewReader(os.Stdin).ReadString('\n')
	answer = strings.ToLower(strings.TrimSpace(answer))
	if answer != "y" && answer != "yes" {
		return errors.New("nothing was changed")
	}
	return nil
}

// openInput opens a file, or standard input for "-".
func openInput(path string) (*os.File, error) {
	if path == "-" {
		return os.Stdin, nil
	}
	return os.Open(path)
}

const maxTextBytes = 16 << 20

func readText(path string) (string, error) {
	f, err := openInput(path)
	if err != nil {
		return "", err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(text.NewReader(f), maxTextBytes+1))
	if len(data) > maxTextBytes {
		err = fmt.Errorf("%s is larger than %s", path, humanize.IBytes(maxTextBytes))
	}
	return string(data), err
}

var errEmptyPassword = errors.New("the password is empty")

// secret takes a password from a file, a variable or a prompt, and never from
// the command line, which other users can see.
func (a *app) secret(file, variable, flag, prompt string, twice bool) (string, error) {
	if file != "" {
		content, err := readText(file)
		content = strings.Trim(content, "\r\n")
		if err == nil && (content == "" || strings.ContainsAny(content, "\r\n")) {
			err = fmt.Errorf("%s must hold one line, the password", file)
		}
		return content, err
	}
	if value := os.Getenv(variable); value != "" {
		return value, nil
	}
	// The terminal is asked directly, since standard input may be a pipe of records.
	tty, err := os.OpenFile("/dev/tty", os.O_RDWR, 0)
	if err != nil || a.completing {
		return "", usagef("a password is needed and there is no terminal to ask on; use %s or %s", flag, variable)
	}
	defer tty.Close()
	ask := func(prompt string) (string, error) {
		fmt.Fprint(tty, prompt, ": ")
		defer fmt.Fprintln(tty)
		typed, err := term.ReadPassword(int(tty.Fd()))
		return string(typed), err
	}
	password, err := ask(prompt)
	if err == nil && twice {
		if again, _ := ask("Once more"); again != password {
			return "", errors.New("the passwords differ")
		}
	}
	if err == nil && password == "" {
		err = errEmptyPassword
	}
	return password, err
}

// progress shows a running count on a terminal, once work has lasted a second.
type progress struct {
	enabled bool
	next    time.Time
	shown   bool
}

func newProgress(enabled bool) *progress {
	return &progress{enabled: enabled && isTerminal(os.Stderr), next: time.Now().Add(time.Second)}
}

func (p *progress) show(records, bytes int64) {
	if p.enabled && time.Now().After(p.next) {
		p.next, p.shown = time.Now().Add(200*time.Millisecond), true
		fmt.Fprintf(os.Stderr, "\r\x1b[K%s records, %s", humanize.Comma(records), humanize.IBytes(uint64(bytes)))
	}
}

func (p *progress) clear() {
	if p.shown {
		fmt.Fprint(os.Stderr, "\r\x1b[K")
	}
}

// pairs parses NAME=VALUE arguments.
func pairs(args []string) (map[string]*string, error) {
	byName := map[string]*string{}
	for _, arg := range args {
		name, value, ok := strings.Cut(arg, "=")
		if !ok {
			return nil, usagef("%q is not of the form NAME=VALUE", arg)
		}
		byName[name] = &value
	}
	return byName, nil
}
