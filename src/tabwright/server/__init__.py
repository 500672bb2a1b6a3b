"""`tabwright serve`: a model behind HTTP, on Starlette and Uvicorn."""
