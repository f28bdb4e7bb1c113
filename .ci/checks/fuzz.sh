# Random and broken input for every native entry point and every parser, on the sanitizer build.
# FLASHMMD_FUZZ holds options for tests/fuzz/__main__.py, such as "--seconds 1800 --seed 7".
check_fuzz() {
  sanitized_build
  sanitized_python -m fuzz ${FLASHMMD_FUZZ:-}
}
