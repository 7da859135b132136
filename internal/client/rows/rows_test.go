package rows

import (
	"bytes"
	"context"
	"encoding/csv"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"
)

// drain returns each row as "value" or "key=value", and what ended them if not the end.
func drain(in io.Reader, o Options) (got []string, err error) {
	r, err := Open(context.Background(), in, o)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	for {
		row, err := r.Next()
		if errors.Is(err, io.EOF) {
			return got, nil
		} else if err != nil {
			return got, err
		}
		if row.Key != nil {
			row.Key = append(row.Key, '=')
		}
		got = append(got, string(row.Key)+string(row.Value))
	}
}

func file(t *testing.T, content string) *os.File {
	t.Helper()
	path := filepath.Join(t.TempDir(), "input")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	f, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { f.Close() })
	return f
}

// expect checks content as a file, and as a pipe that yields one byte at a time.
func expect(t *testing.T, content string, o Options, want ...string) {
	t.Helper()
	if got, err := drain(file(t, content), o); err != nil || !slices.Equal(got, want) {
		t.Errorf("the file %q gave %q, %v; want %q", content, got, err, want)
	}
	synctest.Test(t, func(t *testing.T) {
		if got, err := drain(iotest.OneByteReader(strings.NewReader(content)), o); err != nil || !slices.Equal(got, want) {
			t.Errorf("the pipe %q gave %q, %v; want %q", content, got, err, want)
		}
	})
}

func utf16(order unicode.Endianness, mark unicode.BOMPolicy, text string) string {
	encoded, _ := unicode.UTF16(order, mark).NewEncoder().String(text)
	return encoded
}

const cleanTable = "town,rain\nZürich,1.5\nOslo,2\n"

func TestTablesAsPeopleSaveThemGiveTheCleanResult(t *testing.T) {
	for name, c := range map[string]struct {
		content string
		Options
	}{
		"clean":                {content: cleanTable},
		"no final newline":     {content: strings.TrimSpace(cleanTable)},
		"CRLF and BOM":         {content: "\ufeff" + strings.ReplaceAll(cleanTable, "\n", "\r\n")},
		"CR":                   {content: strings.ReplaceAll(cleanTable, "\n", "\r")},
		"tabs":                 {content: strings.ReplaceAll(cleanTable, ",", "\t")},
		"bars":                 {content: strings.ReplaceAll(cleanTable, ",", "|")},
		"decimal commas":       {content: "town;rain\nZürich;1,5\nOslo;2\n"},
		"sep line":             {content: "sep=:\ntown:rain\nZürich:1.5\nOslo:2\n"},
		"UTF-16":               {content: utf16(unicode.LittleEndian, unicode.UseBOM, cleanTable)},
		"unmarked UTF-16":      {content: utf16(unicode.BigEndian, unicode.IgnoreBOM, cleanTable)},
		"blank rows":           {content: "\n\ntown,rain\n,\nZürich,1.5\n  \nOslo,2\n,\n\x1a"},
		"title":                {content: "Rainfall,\n\n" + cleanTable},
		"comments":             {content: "# daily, in mm, rounded\n" + cleanTable},
		"trailing columns":     {content: "town,rain,,\nZürich,1.5,,\nOslo,2\n"},
		"all quoted":           {content: "\"town\",\"rain\"\n\"Zürich\",\"1.5\"\n\"Oslo\",\"2\"\n"},
		"aligned":              {content: "town   , rain\nZürich , 1.5\n \"Oslo\" , 2\n"},
		"two files joined":     {content: "town,rain\nZürich,1.5\n\ufefftown,rain\nOslo,2\n"},
		"windows-1252":         {"town,rain\nZ\xfcrich,1.5\nOslo,2\n", Options{Encoding: "windows-1252"}},
		"no header":            {"Zürich,1.5\nOslo,2\n", Options{NoHeader: true, Columns: []string{"town", "rain"}}},
		"renamed":              {"x,x\nZürich,1.5\nOslo,2\n", Options{Columns: []string{"town", "rain"}}},
		"preamble":             {"From:,\"May\nTo:,June\n" + cleanTable, Options{HeaderLine: 3}},
		"quoted decimal comma": {"town,rain\nZürich,\"1,5\"\nOslo,2\n", Options{Decimal: "comma"}},
		"JSON array":           {content: `[{"town":"Zürich","rain":1.5}, {"town":"Oslo","rain":2}]`},
		"pretty array":         {content: "[\r\n {\r\n  \"town\": \"Zürich\",\r\n  \"rain\": 1.5\r\n },\r\n {\"town\":\"Oslo\",\"rain\":2}\r\n]\r\n"},
		"pretty objects":       {content: "{\n \"town\": \"Zürich\",\n \"rain\": 1.5\n}\n{\n \"town\": \"Oslo\",\n \"rain\": 2\n}"},
	} {
		t.Run(name, func(t *testing.T) {
			expect(t, c.content, c.Options, `{"town":"Zürich","rain":1.5}`, `{"town":"Oslo","rain":2}`)
		})
	}
}

func TestCellsKeepTheirText(t *testing.T) {
	expect(t, "a,b,c,d\r\n\"x,\r\n\"\"y\"\"\",5\" <disk>, pad ,\r\n", Options{}, `{"a":"x,\n\"y\"","b":"5\" <disk>","c":" pad ","d":null}`)
	expect(t, ",a\n0,x\n", Options{}, `{"column_1":0,"a":"x"}`)
	expect(t, "a,b\n1,NA\n2,3\n", Options{Text: []string{"a"}, Null: []string{"NA"}}, `{"a":"1","b":null}`, `{"a":"2","b":3}`)
	expect(t, "a,b\n", Options{Name: "x.CSV"})
	expect(t, "", Options{})
}

func TestNumbersAreNumbersOnlyWhereNothingIsLost(t *testing.T) {
	numbers := []string{"0", "-5", "4.0", "39.810", "9007199254740991", "0.30000000000000004", "1e-05", "1.5E+10", "0.000000000000000000001"}
	texts := []string{"007", "1e5", "12E3", "+4930123", "9007199254740993", "100000000000000000000", "0.12345678901234567891",
		"1.0e999", "1.0e-999", ".5", "5.", "0x1F", "NaN", "true", "1_000", "192.168.100.200", "2024-01-31", "-", "１"}
	for _, cell := range numbers {
		expect(t, "a,b\nx,"+cell, Options{}, `{"a":"x","b":`+cell+`}`)
	}
	for _, cell := range texts {
		expect(t, "a,b\nx,"+cell, Options{}, `{"a":"x","b":"`+cell+`"}`)
	}
	expect(t, "a;b;c\n1.016,6;1\u00a0016,6;1,234\n", Options{}, `{"a":1016.6,"b":1016.6,"c":1.234}`)
	expect(t, "a,b\n\"1,016.6\",1.234\n", Options{}, `{"a":1016.6,"b":1.234}`)
	expect(t, "a;b\n1.234;x\n", Options{Decimal: "comma"}, `{"a":1234,"b":"x"}`)
}

func TestAFilesColumnHasOneTypeHoweverLateTheOddCellComes(t *testing.T) {
	var notes []string
	content := "zip,n\n" + strings.Repeat("10001,"+strings.Repeat(" ", 100)+"1\n", 15_000) + "00501,2\nTotal,9\n"
	got, err := drain(file(t, content), Options{Note: func(note string) { notes = append(notes, note) }})
	if err != nil || got[0] != `{"zip":"10001","n":1}` || got[15_000] != `{"zip":"00501","n":2}` {
		t.Fatalf("got %d rows, %v", len(got), err)
	}
	if len(notes) != 2 || !strings.HasPrefix(notes[0], "line 15003: it looks like a row of totals") ||
		!strings.HasPrefix(notes[1], `line 15002: column "zip" is sent as text`) {
		t.Errorf("the notes are %q", notes)
	}
}

func TestLinesAreSentByteForByte(t *testing.T) {
	expect(t, "\ufeff { \"a\" : 1.50, \"b\":\"\\u00e9\" } \r\n\r\n[1,2]\nnull", Options{}, ` { "a" : 1.50, "b":"\u00e9" } `, `[1,2]`, `null`)
	expect(t, "[{}]\n", Options{Format: JSONLines}, `[{}]`)
	expect(t, "\ufeffa\r\n\n\xff\x00\rb", Options{Format: Lines}, "\ufeffa\r", "", "\xff\x00\rb")
}

func TestKeysComeFromAColumnOrAField(t *testing.T) {
	expect(t, "id,v\n007,1\n", Options{Key: "id"}, `007={"id":"007","v":1}`)
	expect(t, `{"u":{"id":"\u00e9"}}`+"\n"+`{"u.id":1.50}`, Options{Key: "u.id"}, `é={"u":{"id":"\u00e9"}}`, `1.50={"u.id":1.50}`)
}

func TestAFaultOrAnAmbiguityNamesItsLineAndRemedyAndSendsNothing(t *testing.T) {
	long := strings.Repeat("x", MaxBytes)
	for _, c := range []struct {
		content string
		Options
		want []string
	}{
		{content: "a,b\nx,1\nSECRET\n", want: []string{"line 3: the row has 1 cell"}},
		{content: "a,b\nx,1\ny,2\nz,SECRET,3\n", want: []string{"line 4: the row has 3 cells, but line 1 has 2"}},
		{content: "a,b\n\"x\ny\",1\nz,\"SECRET\n", want: []string{"line 4: a quote opens here and is never closed"}},
		{content: "a,b\nx,1\n\"SECRET\"y,2\n", want: []string{"line 3: cell 1 goes on after its closing quote"}},
		{content: "a,a\nx,y\n", want: []string{"line 1: columns 1 and 2", "--columns"}},
		{content: "a,,c\nx,,z\nx,SECRET,z\n", want: []string{"line 3: cell 2 is filled", "--columns"}},
		{content: "SECRET,1.5\ny,2\n", want: []string{"line 1: cell 2 is a number", "--no-header"}},
		{content: "a,b;c\nx,y;z\n", want: []string{"line 1:", "--delimiter"}},
		{content: "name\nSECRET, Jo\nDoe, Al\n", want: []string{"line 1: this may be a title", "--header-line 2"}},
		{content: "a;b\nx;5\ny;1,234\n", want: []string{`line 3: in column "b"`, "--decimal comma", `--text "b"`}},
		{content: "a;b\nx;1.234\n", want: []string{`line 2: in column "b"`, "--decimal point"}},
		{content: "a,b\nx,\"1,5\"\n", want: []string{`line 2: in column "b"`}},
		{content: "a,b\nx,y\nZ\xfcrich,SECRET\n", want: []string{"line 3: the text is not UTF-8", "--encoding windows-1252"}},
		{content: utf16(unicode.LittleEndian, unicode.UseBOM, "a,b\nx,y") + "z", want: []string{"line 2: a character is not valid"}},
		{content: "hello, SECRET\n", want: []string{"line 1:", "--format lines"}},
		{content: "\x1f\x8b\x08\x00\x00", want: []string{"gzip", "zcat"}},
		{content: "{}\n\n{\"é\":SECRET}\n", want: []string{"line 3: this is not valid JSON: see character 6"}},
		{content: "{}\n{\"a\":1\n", want: []string{"line 2: this is not valid JSON: it ends too soon"}},
		{content: "[\n{},\n{\"a\":SECRET}\n]", want: []string{"line 3: the value that begins here"}},
		{content: "[\n{}\n{}\n]", want: []string{"line 3:", "a comma is missing"}},
		{content: "[\n{},\n", want: []string{"line 1: the array that begins here is never closed"}},
		{content: "{}\n\"" + long + "\"\n", want: []string{"line 2: the line is longer than the limit of 960 KiB"}},
		{content: "a,b\nx,y\nx,\"" + strings.Repeat("y\n", MaxBytes), want: []string{"line 3: a quote opens here", "960 KiB"}},
		{content: "a,b\nx," + long[5:], want: []string{"line 2: the record is longer"}},
		{"[{}]\n", Options{Name: "x.jsonl"}, []string{"line 1:", "--format json ", "--format jsonl"}},
		{"{\"a\":1}\n", Options{Name: "x.csv"}, []string{"line 1: it holds JSON", "--format jsonl"}},
		{"a,b\nx,y\n", Options{Key: "c"}, []string{`line 1: no column is named "c"`, `["a" "b"]`}},
		{"a,b\nx,y\n,z\n", Options{Key: "a"}, []string{`line 3: the key column "a" is empty`}},
		{"{\"a\":1}\n{\"a\":null}\n", Options{Key: "a"}, []string{`line 2: the key field "a" is null`}},
		{"{\"a\":1}\n[1]\n", Options{Key: "a"}, []string{`line 2: the record has no field "a"`}},
	} {
		got, err := drain(file(t, c.content), c.Options)
		for _, want := range c.want {
			if message := fmt.Sprint(err); got != nil || !strings.Contains(message, want) || strings.Contains(message, "SECRET") {
				t.Errorf("%.40q gave %d rows and %q; want none and %q", c.content, len(got), message, want)
			}
		}
	}
}

func TestAnArrayOnOneLineMayBeLongerThanALine(t *testing.T) {
	got, err := drain(file(t, "["+strings.Repeat(`{"a":1},`, MaxBytes/4)+`{"a":2}]`), Options{})
	if err != nil || len(got) != MaxBytes/4+1 || got[len(got)-1] != `{"a":2}` {
		t.Errorf("got %d rows, %v", len(got), err)
	}
}

func TestASlowPipesRowsComeAsTheyArrive(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		in, out := io.Pipe()
		defer out.Close()
		send := func(text string) { go fmt.Fprint(out, text) }
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		notes := 0
		send("a;b;c\r\nx;1;\r")
		r, err := Open(ctx, in, Options{Note: func(string) { notes++ }})
		if err != nil {
			t.Fatal(err)
		}
		for _, step := range [][2]string{
			{`{"a":"x","b":1,"c":null}`, "\n5;2,5;007\n"},
			{`{"a":"5","b":2.5,"c":"007"}`, "y;n/a;8\n"},
			{`{"a":"y","b":"n/a","c":"8"}`, "z;3;9\nhalf;a;row"},
			{`{"a":"z","b":3,"c":"9"}`, ""},
		} {
			if row, err := r.Next(); err != nil || string(row.Value) != step[0] {
				t.Fatalf("got %s, %v; want %s", row.Value, err, step[0])
			}
			send(step[1])
		}
		cancel()
		if row, err := r.Next(); !errors.Is(err, context.Canceled) || notes != 1 {
			t.Errorf("after an interrupt, got %s, %v and %d notes", row.Value, err, notes)
		}
	})
}

type repeating struct{ line string }

func (r repeating) Read(into []byte) (int, error) {
	return copy(into, strings.Repeat(r.line, len(into)/len(r.line))), nil
}

func TestMemoryDoesNotGrowWithTheInput(t *testing.T) {
	r, err := Open(t.Context(), io.MultiReader(strings.NewReader("a,b\n"), repeating{strings.Repeat("x", 1000) + ",1\n"}), Options{})
	for i := 0; i < 40_000 && err == nil; i++ {
		_, err = r.Next()
	}
	var memory runtime.MemStats
	runtime.GC()
	if runtime.ReadMemStats(&memory); err != nil || memory.HeapAlloc > 16<<20 {
		t.Errorf("after 40 MB, %d bytes are in use; %v", memory.HeapAlloc, err)
	}
	r.Close()
}

func TestWhatTheStandardLibraryWritesIsReadBack(t *testing.T) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		t.Fatal(err)
	}
	rapid.Check(t, func(t *rapid.T) {
		cell := rapid.StringOfN(rapid.RuneFrom([]rune("x1,;\"\n \t\\é\x01")), 0, 8, -1)
		cells := []string{"k" + cell.Draw(t, "a"), cell.Draw(t, "b") + "k"}
		var content bytes.Buffer
		if err := csv.NewWriter(&content).WriteAll([][]string{{"a", "b"}, cells}); err != nil {
			t.Fatal(err)
		}
		got, err := drain(&content, Options{Delimiter: ","})
		var object struct{ A, B string }
		if err != nil || len(got) != 1 || json.Unmarshal([]byte(got[0]), &object) != nil || object.A != cells[0] || object.B != cells[1] {
			t.Fatalf("%q came back as %q, %v", cells, got, err)
		}
	})
}

func FuzzEveryRowIsValidJSON(f *testing.F) {
	for _, seed := range []string{cleanTable, "sep=;\na;b\n1,5;\"x\"\"\"\n", "[{\"a\":[1]},\n2]", "{\"a\":1}\n", "\xff\xfea\x00", "t\n\n,a\n1,1'000\n", "a,b\n1,31/01/2024\n"} {
		f.Add([]byte(seed), uint8(0))
	}
	variants := []Options{{}, {Key: "a"}, {Format: JSON}, {Format: CSV}, {NoHeader: true}, {HeaderLine: 2}, {Decimal: "comma"},
		{Delimiter: " "}, {Columns: []string{"", "b"}}, {FindDates: true}, {Dates: monthFirst}}
	f.Fuzz(func(t *testing.T, content []byte, variant uint8) {
		o := variants[int(variant)%len(variants)]
		got, _ := drain(bytes.NewReader(content), o)
		for _, value := range got {
			if o.Key == "" && !json.Valid([]byte(value)) {
				t.Fatalf("%q is not JSON", value)
			}
		}
	})
}

func TestDatesThatEndInTheirYearAreReadOnlyWhereTheOrderIsKnown(t *testing.T) {
	find := Options{FindDates: true}
	for _, c := range []struct {
		cells   string
		options Options
		want    string
	}{
		{"01/02/2024 09:30|31/01/2024", find, "2024-02-01 09:30|2024-01-31"},
		{"1/2/2024|1/31/2024", find, "2024-01-02|2024-01-31"},
		{"01.02.2024|02.02.2024", find, "2024-02-01|2024-02-02"},
		{"1 Feb 2024|02-January-2024", find, "2024-02-01|2024-01-02"},
		{"01/02/2024|02/02/2024", find, "01/02/2024|02/02/2024|pass --dates"},
		{"01/02/2024|02/02/2024", Options{Dates: monthFirst}, "2024-01-02|2024-02-02"},
		{"01/02/2024|31/01/2024", Options{Dates: monthFirst}, "this cell is not one"},
		{"31/01/2024|1/31/2024", find, "31/01/2024|1/31/2024"},
		{"31/01/2024|3 Apples 2024", find, "31/01/2024|3 Apples 2024"},
		{"31/01/2024|31/01/2024", Options{}, "31/01/2024|31/01/2024"},
		{"31/01/2024|31/01/2024", Options{FindDates: true, Text: []string{"at"}}, "31/01/2024|31/01/2024"},
	} {
		var notes []string
		c.options.Note = func(note string) { notes = append(notes, note) }
		got, err := drain(file(t, "n,at\n1,"+strings.ReplaceAll(c.cells, "|", "\n2,")+"\n"), c.options)
		if got = append(got, notes...); err != nil {
			got = append(got, err.Error())
		}
		if !slices.EqualFunc(got, strings.Split(c.want, "|"), strings.Contains) {
			t.Errorf("%s gives %q", c.cells, got)
		}
	}
}

func FuzzRewrittenDateIsTheSameDay(f *testing.F) {
	for _, seed := range []string{"31/01/2024", "1/31/2024 09:30", "29.02.2024T10:00", " 1 feb 2024", "02-January-2024", "3 Apples 2024"} {
		f.Add(seed, false)
		f.Add(seed, true)
	}
	f.Fuzz(func(t *testing.T, cell string, isMonthFirst bool) {
		new(dateColumn).observe(cell, 1)
		order, layouts := dayFirst, []string{"2 Jan 2006", "2 January 2006", "2 1 2006"}
		if isMonthFirst {
			order, layouts[2] = monthFirst, "1 2 2006"
		}
		got, ok := isoDate(cell, order)
		if !ok {
			return
		}
		date, clock := got[:len(time.DateOnly)], got[len(time.DateOnly):]
		written, kept := strings.CutSuffix(strings.TrimSpace(cell), clock)
		written = strings.NewReplacer(".", " ", "/", " ", "-", " ").Replace(written)
		same := slices.ContainsFunc(layouts, func(layout string) bool {
			day, err := time.Parse(layout, written)
			return err == nil && day.Format(time.DateOnly) == date
		})
		if !kept || !same {
			t.Fatalf("%q, %s, became %q", cell, order, got)
		}
	})
}
