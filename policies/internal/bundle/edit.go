package bundle

import (
	"fmt"
	"slices"
)

// Sources yields the rules, data and tests.
func (f Folder) Sources(yield func(name string, text []byte) bool) {
	for _, file := range f.files {
		if (decides(file.name) || isTest(file.name)) && !yield(file.name, file.text) {
			return
		}
	}
}

// Edit returns the folder with some files replaced, added or removed, and without its signature.
func (f Folder) Edit(texts map[string]string, remove []string) (edited Folder, _ error) {
	for _, name := range remove {
		if _, found := f.find(name); !found {
			return edited, fmt.Errorf("the bundle has no file %.200q to remove", name)
		}
	}
	for name, text := range texts {
		if plain, err := entryName(name); err != nil || plain != name || !decides(name) && !isTest(name) {
			return edited, fmt.Errorf("%.200q cannot be a file of a bundle\nhint: give a plain path that ends in .rego, .json or .yaml", name)
		}
		edited.files = append(edited.files, file{name: name, text: []byte(text)})
	}
	for _, file := range f.files {
		if _, replaced := texts[file.name]; !replaced && file.name != signaturesFile && !slices.Contains(remove, file.name) {
			edited.files = append(edited.files, file)
		}
	}
	if len(edited.files) > maxEntries {
		return Folder{}, fmt.Errorf("the bundle would have more than %d files", maxEntries)
	}
	slices.SortFunc(edited.files, byName)
	return edited, nil
}
