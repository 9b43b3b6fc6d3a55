"""Reading numbers: `marks` settles the decimal mark, and `columns` reads and checks whole columns with it."""
