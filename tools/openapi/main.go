// Command openapi prints the API's OpenAPI document, from which the TypeScript types are generated.
package main

import (
	"bytes"
	"encoding/json"
	"log"
	"os"

	"fountain/internal/api"
)

func main() {
	document, err := json.Marshal(api.New(api.Services{}).OpenAPI())
	if err == nil {
		// The server ignores unknown keys, but a type that allowed them would hide a misspelling.
		_, err = os.Stdout.Write(bytes.ReplaceAll(document, []byte(`"additionalProperties":true,`), nil))
	}
	if err != nil {
		log.Fatal(err)
	}
}
