"""The tensor fit and its measures. A tensor is xx yy zz xy xz yz, in scanner RAS."""
