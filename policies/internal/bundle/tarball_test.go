package bundle

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"fmt"
	"os"
	"strings"
	"testing"
)

// zipped writes the headers, each with as many zeros as it claims, and then some padding.
func zipped(padding int, headers ...tar.Header) []byte {
	var packed bytes.Buffer
	zipper, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed)
	w := tar.NewWriter(zipper)
	for _, header := range headers {
		_ = w.WriteHeader(&header)
		_, _ = w.Write(make([]byte, min(header.Size, maxBytes)))
	}
	_ = w.Close()
	_, _ = zipper.Write(make([]byte, padding))
	_ = zipper.Close()
	return packed.Bytes()
}

func TestTarballsThatAreTooLargeOrLeaveTheBundleAreRefused(t *testing.T) {
	var crowd []tar.Header
	for i := range maxEntries + 1 {
		crowd = append(crowd, tar.Header{Name: fmt.Sprint(i, "/"), Typeflag: tar.TypeDir})
	}
	for _, c := range []struct {
		tarball []byte
		want    string
	}{
		{[]byte("<html>Sign in</html>"), "not a gzipped tarball"},
		{zipped(0, tar.Header{Name: "../a.rego"}), "not a plain path"},
		{zipped(0, tar.Header{Name: "a/../../a.rego"}), "not a plain path"},
		{zipped(0, tar.Header{Name: `..\a.rego`}), "not a plain path"},
		{zipped(0, tar.Header{Name: "a\x1b[2J.rego"}), "not a plain path"},
		{zipped(0, tar.Header{Name: strings.Repeat("a/", maxDepth+1) + "a.rego"}), "nest more than"},
		{zipped(0, tar.Header{Name: "a.rego", Typeflag: tar.TypeSymlink, Linkname: "b.rego"}), "not a regular file"},
		{zipped(0, tar.Header{Name: "a.rego", Typeflag: tar.TypeLink, Linkname: "b.rego"}), "not a regular file"},
		{zipped(0, tar.Header{Name: "a.rego"}, tar.Header{Name: "/a.rego"}), "twice"},
		{zipped(0, tar.Header{Name: "a.txt", Size: 1}, tar.Header{Name: "b.txt", Size: maxBytes}), "more than 64 MiB"},
		{zipped(MaxTarball, tar.Header{Name: "a.rego"}), "more than 64 MiB"},
		{zipped(0, crowd...), "more than 10000 files"},
	} {
		if _, err := Unpack("b.tar.gz", c.tarball); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
}

func FuzzUnpack(f *testing.F) {
	signed, _ := os.ReadFile("../../testdata/opa/signed.tar.gz")
	public, _ := os.ReadFile("../../testdata/opa/key.pub")
	keys, err := ParseKeys(public)
	if err != nil {
		f.Fatal(err)
	}
	var plain bytes.Buffer
	unzipped, _ := gzip.NewReader(bytes.NewReader(signed))
	_, _ = plain.ReadFrom(unzipped)
	f.Add(plain.Bytes())
	f.Add(public)
	f.Fuzz(func(t *testing.T, plain []byte) {
		if keys, err := ParseKeys(plain); (err == nil) != (len(keys) > 0) {
			t.Errorf("as keys, it gives %v and %v", keys, err)
		}
		var packed bytes.Buffer
		zipper, _ := gzip.NewWriterLevel(&packed, gzip.NoCompression)
		_, _ = zipper.Write(plain)
		_ = zipper.Close()
		folder, err := Unpack("", packed.Bytes())
		if err != nil {
			return
		}
		_ = folder.Verify(keys, "")
		_, _ = folder.manifest()
		repacked, err := folder.Pack()
		if again, _ := Unpack("", repacked); err != nil || !again.Equal(folder) {
			t.Errorf("the files do not survive packing: %v", err)
		}
	})
}
