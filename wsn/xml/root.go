package xml

import "sync"

var rootScanners = sync.Pool{New: func() any { return NewScanner(nil) }}

// Root checks a whole document, in any encoding, and returns
// its root element in UTF-8. Its error is an *Error.
func Root(doc []byte) ([]byte, error) {
	doc, err := ToUTF8(doc, "")
	if err != nil {
		return nil, err
	}
	return RootOfUTF8(doc)
}

// RootOfUTF8 is Root for a document that has been decoded, whatever its declaration says.
func RootOfUTF8(doc []byte) ([]byte, error) {
	s := rootScanners.Get().(*Scanner)
	defer rootScanners.Put(s)
	defer s.Reset(nil, Limits{})

	s.Reset(doc, NoLimits)
	var root []byte
	if s.Child(0) {
		root = s.Skip()
	}
	if err := s.Finish(); err != nil {
		return nil, err
	}
	return root, nil
}
