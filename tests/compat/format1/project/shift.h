__constant__ float shift;
