//! A scripted model server and throwaway projects, for tests and benchmarks.
