# The CUDA path: on a real GPU, and against stand-ins for NVIDIA's libraries.

GPU_CHECK := $(RELEASE)/gpu-check
STAND_INS := target/capi-tests/cuda
STAND_IN_LIBRARIES := $(addprefix $(STAND_INS)/,libcuda.so.1 libcublas.so.12 libcusolver.so.11 libnvblas.so.12)
BUILD_STAND_IN = $(CC) $(CFLAGS) -fPIC -shared -pthread -Wl,-soname,$(@F) $(filter-out %.h,$^) -o $@ -lm -ldl

TEST_TARGETS += test-cuda
TEST_PACKAGES += python3-numpy python3-scipy python3-pytest

$(STAND_INS)/libcuda.so.1: $(addprefix capi-tests/cuda/,driver.c library.c standin.h)
$(STAND_INS)/libcublas.so.12: capi-tests/cuda/blas.c $(STAND_INS)/libcuda.so.1
$(STAND_INS)/libcusolver.so.11: capi-tests/cuda/solver.c $(STAND_INS)/libcuda.so.1
$(STAND_INS)/libnvblas.so.12: capi-tests/cuda/nvblas.c
$(STAND_IN_LIBRARIES):
	@mkdir -p $(@D)
	$(BUILD_STAND_IN)

.PHONY: gpu-check test-cuda

gpu-check: all ## check every GPU routine on a real GPU, and time it beside cuBLAS, cuSOLVER and the cores
	$(GPU_CHECK)

test-cuda: all test-packages $(STAND_IN_LIBRARIES) ## run the CUDA code against stand-in libraries
	LD_LIBRARY_PATH=$(STAND_INS) TENON_NUM_THREADS=2 $(GPU_CHECK) --check-size 60 --size 0 --core-size 0
	PYTHONPATH=capi-tests/cuda $(DEBIAN_PYTHON) -B -m pytest --quiet -p no:cacheprovider -p stand_ins capi-tests/cuda
